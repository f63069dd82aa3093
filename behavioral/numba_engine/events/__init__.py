"""The event-to-event kernel of the Numba engine.

One compiled loop serves every network: it reads the wiring from tables, and calls each model's
own compiled function through a pointer. Only a new model's text needs compiling.
"""

"""Wired nodes as one set of equations, for the integrator of both kernels."""

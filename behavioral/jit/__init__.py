"""Compiled kernels: the one cache, generated source, and random streams."""

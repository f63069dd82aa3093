"""Measuring cells in ngspice, fitting their models, and scoring them on held-out runs."""

"""Transistor-level simulation in ngspice, and calibration against it."""

"""Measuring an address receiver beside the detectors that it competes with."""

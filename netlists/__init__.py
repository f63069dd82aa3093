"""Cell netlists, their declarations, process cards and the default calibration."""

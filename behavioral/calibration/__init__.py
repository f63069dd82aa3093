"""Calibrations: the measured map from each cell's knobs to its model's parameters."""

from behavioral.calibration.file import (
    DEFAULT_CALIBRATION,
    FORMAT_VERSION,
    Calibration,
    calibration_for,
    default_calibration,
    known_calibration,
    parameter_arrays,
    recalibration,
    remembered_path,
    to_models,
)

__all__ = [
    "DEFAULT_CALIBRATION",
    "FORMAT_VERSION",
    "Calibration",
    "calibration_for",
    "default_calibration",
    "known_calibration",
    "parameter_arrays",
    "recalibration",
    "remembered_path",
    "to_models",
]

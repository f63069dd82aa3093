"""Calibrations: the measured map from each cell's knobs to its model's parameters."""

from behavioral.calibration.file import Calibration, default_calibration, known_calibration
from behavioral.calibration.modelling import calibration_for, parameter_arrays, to_models
from behavioral.calibration.places import DEFAULT_CALIBRATION, recalibration, remembered_path
from behavioral.calibration.storage import FORMAT_VERSION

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

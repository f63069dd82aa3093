"""A radio front end on transistors: its circuit, its sizing and its calibration."""

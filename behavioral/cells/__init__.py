"""Cells: their declarations, the models that stand for them, wiring rules and mismatch."""

"""fastspice: transistor circuits, solved on device tables that ngspice measured."""

from circuits.fastspice.engine import FastspiceEngine

__all__ = ["FastspiceEngine"]

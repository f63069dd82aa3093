"""How well one network agrees on two engines."""

from circuits.calibrate.agreement.result import Agreement
from circuits.calibrate.agreement.run import compare

__all__ = ["Agreement", "compare"]

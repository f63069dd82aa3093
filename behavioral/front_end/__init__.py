"""A radio front end as data: `circuits` sizes and measures it, and `wur` runs its equations."""

from behavioral.front_end.design import ANTENNA_OHMS, FrontEnd, dbm_of, watts_of
from behavioral.front_end.model import FrontEndModel

__all__ = ["ANTENNA_OHMS", "FrontEnd", "FrontEndModel", "dbm_of", "watts_of"]

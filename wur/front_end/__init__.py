"""A radio front end on equations: from the power at the antenna to spikes, for hours of air."""

"""Whether a network still does its job across corners, temperature, supply and mismatch."""

"""Reading SPICE netlists and flattening them to devices with plain numbers."""

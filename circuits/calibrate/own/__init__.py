"""Users' own cells: finding or fitting a model for one, and scoring it against ngspice."""

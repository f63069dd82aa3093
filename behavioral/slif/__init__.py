"""The saturating-synapse LIF of Marthe, Goursaud, Cazé and Clavier, as their paper defines it."""

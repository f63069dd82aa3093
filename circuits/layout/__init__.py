"""From a network to the masks of a chip, and from the masks back to a circuit."""

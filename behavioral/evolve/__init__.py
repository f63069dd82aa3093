"""Spiking networks found by evolution, on an ideal neuron or on calibrated cells."""

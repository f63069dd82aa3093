"""Inter-spike-timing filters and the wake-up receiver."""

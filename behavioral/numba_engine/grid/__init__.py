"""The Numba engine's kernel for networks that pin a time grid."""

"""The analog XOR of Garipova, Yonekura and Kuniyoshi (Entropy 27(3):219), and beyond it."""

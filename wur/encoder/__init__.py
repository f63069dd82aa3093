"""The encoder turns IQ samples into spikes. It is the only part of a receiver that is not cells."""

from wur.encoder.encoded import Encoded
from wur.encoder.encoder import Encoder

__all__ = ["Encoded", "Encoder"]

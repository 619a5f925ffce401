"""Small, seeded models built in code. They need no download and no framework."""

from explorer.examples.stateful import accumulator, tiny_decoder
from explorer.examples.vision import conv_net

__all__ = ["accumulator", "conv_net", "tiny_decoder"]

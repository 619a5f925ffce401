"""Small, seeded models, most of them built in code. They need no download and no framework."""

from explorer.examples.attention import tiny_encoder
from explorer.examples.keypoints import keypoint_detector
from explorer.examples.paddle import paddle_net
from explorer.examples.stateful import accumulator, tiny_decoder
from explorer.examples.stored import path
from explorer.examples.tensorflow import tensorflow_net
from explorer.examples.vision import conv_net

__all__ = [
    "accumulator",
    "conv_net",
    "keypoint_detector",
    "paddle_net",
    "path",
    "tensorflow_net",
    "tiny_decoder",
    "tiny_encoder",
]

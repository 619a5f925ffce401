"""What Paddle's ops mean."""

from explorer.dialects.paddle.ops.table import meaning

__all__ = ["meaning"]

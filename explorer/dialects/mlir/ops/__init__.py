"""What the ops of MLIR's dialects mean."""

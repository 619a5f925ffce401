"""What operations mean, whatever the format: traits, shape rules and numpy kernels."""

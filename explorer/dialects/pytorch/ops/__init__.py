"""What ATen's operators mean, in both the training IR and core ATen."""

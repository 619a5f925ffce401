"""What Paddle's ops mean."""

"""PIR JSON, the format of Paddle 3."""

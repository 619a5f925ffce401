"""History, verification and traces."""

"""Scripts that generate committed files."""

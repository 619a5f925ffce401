"""One package a runtime."""

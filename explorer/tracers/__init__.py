"""One package a compiler whose passes can be stepped through."""

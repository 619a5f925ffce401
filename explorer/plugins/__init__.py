"""The contracts that a format, a runtime or a compiler fills, and how they are found."""

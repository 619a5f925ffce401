"""Transformations configs: JSON files that select parts of a graph and say what to do with them."""

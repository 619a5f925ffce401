"""Errors, argument checks, cancelling and safe saving. Knows nothing of models."""

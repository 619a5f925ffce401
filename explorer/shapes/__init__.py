"""Shape inference and its explanations."""

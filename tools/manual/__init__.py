"""Makes the pictures and printed outputs of the manual."""

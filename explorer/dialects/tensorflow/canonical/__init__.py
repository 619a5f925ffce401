"""The canonical dialect: a few ops with nothing left implicit, after those of the ONE compiler."""

"""Groups, layout, scenes and export. Knows nothing of Jupyter."""

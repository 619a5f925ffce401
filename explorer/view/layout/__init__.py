"""Groups, boxes and scenes: what is drawn, and where."""

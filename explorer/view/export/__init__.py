"""Still pictures: SVG, PNG and DOT."""

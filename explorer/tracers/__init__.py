"""One package a compiler. The worker imports this package, so it stays bare."""

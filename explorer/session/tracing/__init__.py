"""Histories of what other compilers do, pass by pass. The worker imports this package, so it stays bare."""

"""Histories of what other compilers do, pass by pass."""

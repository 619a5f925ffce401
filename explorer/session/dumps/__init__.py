"""Histories of a compiler's dumps, which are parsed and matched only when they are looked at."""

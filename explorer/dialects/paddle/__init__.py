"""Paddle: legacy ProgramDesc files and PIR JSON."""

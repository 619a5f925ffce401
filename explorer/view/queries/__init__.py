"""Answers to what a user asks of a graph, a step or a run."""

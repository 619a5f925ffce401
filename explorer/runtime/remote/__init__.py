"""The code that runs in the worker. It needs only numpy, since it may run in the user's own environment."""

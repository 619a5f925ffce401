"""Running graphs in a worker process, and the state of their variables."""

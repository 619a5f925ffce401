"""Starts the worker in a Python where this package need not be installed."""

import sys
from pathlib import Path
from types import ModuleType

if __name__ == "__main__":
    # A bare stand-in for the package, so that none of its dependencies is imported.
    package = sys.modules["explorer"] = ModuleType("explorer")
    package.__path__ = [str(Path(__file__).parents[2])]

    from explorer.runtime.remote.serve import main

    main(*sys.argv[1:])

"""A debugger for model compilers that lives in a Jupyter cell."""

from explorer import dialects as dialects

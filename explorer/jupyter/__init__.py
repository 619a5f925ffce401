"""The Python side of the JupyterLab extension. `data/` is what the wheel installs for Jupyter to find."""

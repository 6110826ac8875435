"""One module or folder for each function of the Python API."""

"""Reads a source's stores into NumPy, for `rasterfeed.tables`."""

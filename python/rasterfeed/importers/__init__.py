"""Importers that run in Python. They use no compiled module, so they also serve a build without the package."""

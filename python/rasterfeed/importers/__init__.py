"""Adds importers for your own kinds of files, which datasets, tables and the commands then open by their path."""

from ._registry import register

__all__ = ["register"]

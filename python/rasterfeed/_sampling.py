"""Pickles of the first release name this module."""

from ._loading.sampling import Batches

__all__ = ["Batches"]

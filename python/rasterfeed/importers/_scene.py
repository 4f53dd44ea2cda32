"""Pickles of the first releases' scenes name this module."""

from .._logs.scene import Lane, Scene, Shape, Track

__all__ = ["Lane", "Scene", "Shape", "Track"]

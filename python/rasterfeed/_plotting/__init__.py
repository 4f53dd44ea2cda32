"""Draws scenes for people, with matplotlib. Only `drawing` imports it."""

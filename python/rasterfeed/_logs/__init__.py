"""Checks the scenes that users write, and turns them into the bytes that the store's writer takes."""

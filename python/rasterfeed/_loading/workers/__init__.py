"""Makes the batches of a dataset or `collate_fn` that runs the user's Python. docs/architecture.md has the design.

This package imports torch only where a batch needs it, so that workers start quickly.
"""

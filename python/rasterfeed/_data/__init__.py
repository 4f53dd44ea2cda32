"""The dataset classes, with their lookups and their reading of single samples."""

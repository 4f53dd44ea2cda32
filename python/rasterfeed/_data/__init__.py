"""Datasets, and what they need to answer questions and give single samples."""

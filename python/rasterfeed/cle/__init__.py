"""l5kit's closed-loop evaluation: metrics, validators of them, and plans that run both. It needs torch."""

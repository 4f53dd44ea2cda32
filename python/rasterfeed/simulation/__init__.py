"""l5kit's closed-loop simulator, in `.dataset` and `.unroll`. It needs torch."""

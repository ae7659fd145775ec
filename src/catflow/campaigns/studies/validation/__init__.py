"""`relax_and_validate`: ML minima, judged by DFT against their references."""

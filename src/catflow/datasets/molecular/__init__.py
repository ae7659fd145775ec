"""Benchmark sets of molecular reactions, and the weights of DM21."""

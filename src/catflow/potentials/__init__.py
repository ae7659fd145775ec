"""Neighbour search, the GNS, its checkpoints, and outside models."""

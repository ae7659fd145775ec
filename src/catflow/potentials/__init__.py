"""Neighbour search, the GNS, its checkpoints and the teacher model."""

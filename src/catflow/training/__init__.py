"""Data generation, objectives and the training loop."""

"""Training data from random adslabs that a teacher model labels."""

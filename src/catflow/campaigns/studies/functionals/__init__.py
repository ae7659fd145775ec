"""`benchmark_functionals`: reaction energies by a functional and a baseline."""

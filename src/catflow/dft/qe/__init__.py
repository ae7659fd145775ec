"""Quantum ESPRESSO: settings, input files, running pw.x and reading its XML."""

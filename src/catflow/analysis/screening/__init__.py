"""The figures of a screening: which minima get DFT, and their adsorption energies."""

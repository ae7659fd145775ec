"""Molecules in PySCF: DM21, and the SCF ladder. Energies here are in Hartree."""

"""VASP with the inputs of OC20, run through atomate2 and custodian."""

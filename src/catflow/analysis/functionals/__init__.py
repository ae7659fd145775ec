"""Errors, tables and figures of a benchmark of functionals. Errors are in kcal/mol."""

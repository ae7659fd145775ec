"""Readers for OC20, users' files and the built-in sets."""

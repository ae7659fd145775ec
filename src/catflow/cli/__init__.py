"""The catflow command."""

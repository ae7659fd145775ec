"""Density functional calculations."""

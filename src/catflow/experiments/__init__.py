"""Measurements of a potential that need no campaign. A recipe names one under `experiment`."""

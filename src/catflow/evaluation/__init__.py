"""Judging a potential: its errors on labelled data, and its conformance."""

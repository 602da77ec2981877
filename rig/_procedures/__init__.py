"""Bench tests: one a file, with what drives them and what they share in analysis."""

"""Fitting the model to recorded runs."""

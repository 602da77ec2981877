"""Analysis of models and of recorded runs."""

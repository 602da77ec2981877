"""The controller contract."""

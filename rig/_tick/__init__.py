"""The compiled steps of one tick."""

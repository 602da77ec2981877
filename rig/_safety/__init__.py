"""Limits and faults. They act after the controller, which cannot bypass them."""

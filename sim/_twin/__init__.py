"""The simulated plant behind a device's wire protocol."""

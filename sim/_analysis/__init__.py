"""The analyses that run a controller or the simulated plant."""

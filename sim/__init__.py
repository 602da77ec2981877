"""Whatever runs the simulated plant."""

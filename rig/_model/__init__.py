"""The physics, written once for the bench, the simulation and the analysis."""

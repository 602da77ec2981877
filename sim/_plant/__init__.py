"""The simulated plant, and the loop that runs it in batch."""

"""The loop that runs the tick against a driver."""

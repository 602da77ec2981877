"""Hardware-in-the-loop control and actuator tests."""

"""Running a recorded run again: through a controller, or through the model."""

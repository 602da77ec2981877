"""What engineers specify of a run, and whether a run meets it."""

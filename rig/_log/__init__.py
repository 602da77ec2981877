"""The run log: recording, reading and export."""

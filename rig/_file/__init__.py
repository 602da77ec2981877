"""The rig file: its keys, units, checks and edits."""

"""The page that edits the rig file, in a form made from its schema."""

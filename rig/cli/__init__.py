"""The `rig` command: one thin file a subcommand."""

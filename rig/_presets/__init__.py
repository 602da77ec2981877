"""Ready-made rigs, and the project that `rig init` writes."""

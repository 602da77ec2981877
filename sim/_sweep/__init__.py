"""Many runs of one rig, with its plant or its gains varied."""

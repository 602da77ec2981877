"""The pages that bring a rig up, measure it, fit it and tune it."""

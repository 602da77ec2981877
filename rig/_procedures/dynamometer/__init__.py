"""The tests that need a load motor or a torque sensor."""

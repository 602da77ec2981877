"""From a rig file to a board that runs `drivers/firmware`: wiring, sketch, build and upload."""

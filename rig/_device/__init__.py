"""The driver contract, with the clocks and links that drivers are handed."""

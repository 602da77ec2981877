"""The built-in drivers, one device a file."""

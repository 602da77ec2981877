"""The processes behind the window. Nothing here imports Qt."""

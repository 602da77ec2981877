"""All that is drawn: the window and the report."""

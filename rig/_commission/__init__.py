"""Making a rig ready to arm: its link, its signs and its zero."""

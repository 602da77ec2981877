"""How a figure is held to its target."""

MISSED = "MISSED"


def verdict(met):
    return "met" if met else MISSED

"""A replay drawn over its log."""

from gui._report.page import Section
from gui._report.plots import figure, label, trace
from sim._replay.comparison import Comparison


def replay_sections(comparison: Comparison, words: str) -> list[Section]:
    recorded = comparison.recorded
    made, axes = figure(len(comparison.channels))
    for each, (name, ours) in zip(axes, comparison.channels.items(), strict=True):
        channel = recorded.channels[name]
        trace(each, recorded["t"], recorded[name], f"log ({channel.source})")
        trace(each, recorded["t"][: len(ours)], ours, "replay", linestyle="--")
        label(each, "t (s)" if each is axes[-1] else "", f"{name} ({channel.unit})")
    return [Section("Replay", [*words.splitlines(), made])]

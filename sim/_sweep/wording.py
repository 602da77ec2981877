"""A sweep's summary in words, for the terminal and the report."""

import math
from typing import Any

from sim._sweep.margins import LEAST_GAIN, MOST_GAIN

_WORSE = {
    "low": "worse when low",
    "high": "worse when high",
    "ends": "worse at both ends",
    "middle": "worse in the middle",
}
_NOTICEABLE = 0.05  # a smaller share has no direction worth naming


def pass_rate(summary: dict[str, Any]) -> str:
    text = f"{summary['passed']} of {summary['runs']} runs passed"
    if summary["runs"]:
        text += f": {math.floor(1000 * summary['pass_rate']) / 10:g} %"  # a failure is never 100 %
    if summary["interval"]:
        low, high = summary["interval"]
        text += f" (95 % interval {100 * low:.2f} to {100 * high:.2f} %)"
    return text


def notes(summary: dict[str, Any], required: bool) -> list[str]:
    found = [f"{count} ended in the fault '{name}'" for name, count in summary["faults"].items()]
    if summary["status"] == "stopped":
        found.append(f"Stopped early: {summary['planned']} runs were planned")
    if not required:
        found.append("The rig file has no [requirements], so only a fault fails a run")
    return found


def direction(influence: dict[str, Any]) -> str:
    return _WORSE[influence["worse"]] if influence["share"] >= _NOTICEABLE else "little effect"


def amount(value: float | None, unit: str = "") -> str:
    return "never reached" if value is None else f"{value:.4g} {unit}".rstrip()


def ending(case: dict[str, Any]) -> str:
    if case["fault"]:
        return f"fault '{case['fault']}' after {case['duration']:.3g} s"
    return f"{case['metric']} {amount(case['value'])}, {'passed' if case['passed'] else 'failed'}"


def margins(found: dict[str, Any]) -> list[str]:
    delay, high, low = found["delay"], found["gain_high"], found["gain_low"]
    if delay == 0:
        return ["None: with nothing varied, the rig already faults or oscillates"]

    def factor(gain: float) -> str:
        return f"{gain:.3g} times the gain ({20 * math.log10(gain):+.1f} dB)"

    return [
        f"Unstable with {1e3 * delay:.3g} ms more delay"
        if delay
        else "Stable at every delay tried",
        f"Unstable above {factor(high)}" if high else f"Stable up to {factor(MOST_GAIN)}",
        f"Unstable below {factor(low)}" if low else f"Stable down to {factor(LEAST_GAIN)}",
    ]


def describe(summary: dict[str, Any], required: bool) -> str:
    cases = [(f"run {case['run']}: {ending(case)}", case["command"]) for case in summary["worst"]]
    blocks = {
        "Result": [pass_rate(summary), *notes(summary, required)],
        "Required": [
            f"{row['metric']}: worst {amount(row['worst'], row['unit'])}, allowed "
            f"{amount(row['allowed'], row['unit'])}; {row['failed']} failed"
            for row in summary["requirements"]
        ],
        "Matters": [
            f"{row['key']}: {100 * row['share']:.0f} % of the spread, {direction(row)}"
            for row in summary["influence"][:5]
        ],
        "Margins": margins(summary["margins"]) if summary["margins"] else [],
        "Worst": [line for words, command in cases[:3] for line in (words, f"  {command}")],
        "Files": [summary["csv"], summary["report"]],
    }
    return "\n".join(
        f"{'' if k else label:<10}{line}"
        for label, lines in blocks.items()
        for k, line in enumerate(lines)
    )

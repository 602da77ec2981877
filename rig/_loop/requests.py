"""An operator's requests, which act between two ticks. Their sender has checked their values."""

from typing import Any

from rig._loop.signals import Signal
from rig._loop.ticker import Ticker
from rig._tick.reference import chase

Request = dict[str, Any]


def apply_request(ticker: Ticker, request: Request) -> Request | None:
    """Returns the event to log, or None for a request that is not the tick's."""
    time = ticker.records.time
    match request:
        case {"kind": "park"}:
            ticker.end_signal()
            time.end = min(time.end, time.t)
        case {"kind": "tune", "values": values}:
            ticker.law.tune(values)
        case {"kind": "switch", "to": index}:
            if values := request.get("values"):
                ticker.laws[index].tune(values)
            ticker.switch(index)
            return request | {"controller": ticker.law.table}
        case {"kind": "target", "position": position}:
            ticker.end_signal()
            chase(ticker.records.reference, position)
        case {"kind": "signal"} if not time.parking:
            signal = Signal(**{name: request[name] for name in Signal._fields})
            return request | ticker.play(signal)
        case _:
            return None
    return request

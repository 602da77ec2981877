"""The frequency response of one signal to another, from a record that starts and ends at rest."""

import numpy as np

Array = np.ndarray
_BANDS = 60


def frequency_response(
    t: Array, u: Array, y: Array, low: float, high: float
) -> tuple[Array, Array]:
    """Frequencies in Hz, and y / u at each: the ratio of their spectra, in narrow bands."""
    even = np.linspace(t[0], t[-1], len(t))  # ticks may have been missed
    # Their differences start and end at 0, so nothing leaks from the ends of the record.
    given, got = (np.fft.rfft(np.diff(np.interp(even, t, x))) for x in (u, y))
    f, power = np.fft.rfftfreq(len(t) - 1, even[1] - even[0]), np.abs(given) ** 2
    edges = np.geomspace(low, high, _BANDS + 1)
    weight, moment, cross = (
        np.histogram(f, edges, weights=w)[0] for w in (power, power * f, got * given.conj())
    )
    return moment[weight > 0] / weight[weight > 0], cross[weight > 0] / weight[weight > 0]

"""The sine and cosine of one angle, as instructions among a program's own.

A call to the C library makes the program put aside all that it holds in registers, and a tick
makes ten. These are as accurate as the angle is: within 2e-16, or its own last bit beyond 1e6 rad.
"""

import math
from collections.abc import Sequence

from llvmlite import ir

_NUMBER, _WORD = ir.DoubleType(), ir.IntType(64)
_ROUNDER = 1.5 * 2**52  # adding it rounds a number, and leaves that whole number in the low bits
_HEAD = round(math.pi * 2**31) / 2**32  # so short that its multiples are exact
_QUARTER_TURN = _HEAD, math.pi / 2 - _HEAD, math.cos(math.pi / 2)  # the last is what a float lacks
# Taylor's series after their first terms, in powers of x². They suffice within π / 4.
_SINE = [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, 8)]
_COSINE = [(-1) ** k / math.factorial(2 * k) for k in range(1, 9)]


def sine_and_cosine(builder: ir.IRBuilder, angle: ir.Value) -> tuple[ir.Value, ir.Value]:
    def scaled_sum(a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
        return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

    def polynomial(coefficients: Sequence[float], x: ir.Value) -> ir.Value:
        """By Estrin's scheme, whose steps do not wait for each other as Horner's do."""
        terms = [_NUMBER(c) for c in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            terms = [scaled_sum(high, x, low) for low, high in pairs] + terms[len(terms) & ~1 :]
            x = builder.fmul(x, x)
        return terms[0]

    shifted = scaled_sum(angle, _NUMBER(2 / math.pi), _NUMBER(_ROUNDER))
    quarters, count = builder.fsub(shifted, _NUMBER(_ROUNDER)), builder.bitcast(shifted, _WORD)
    rest = angle
    for part in _QUARTER_TURN:
        rest = scaled_sum(quarters, _NUMBER(-part), rest)
    square = builder.fmul(rest, rest)
    sine = scaled_sum(builder.fmul(rest, square), polynomial(_SINE, square), rest)
    cosine = scaled_sum(square, polynomial(_COSINE, square), _NUMBER(1.0))

    def turned(count: ir.Value) -> ir.Value:
        """The sine of `rest` and this many quarter turns."""
        size = builder.select(builder.trunc(count, ir.IntType(1)), cosine, sine)
        negative = builder.trunc(builder.lshr(count, _WORD(1)), ir.IntType(1))
        return builder.select(negative, builder.fneg(size), size)

    return turned(count), turned(builder.add(count, _WORD(1)))

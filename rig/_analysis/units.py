"""Which operations on a matrix keep their meaning, given the unit of each entry."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from rig._analysis.result import Result, listed
from rig._analysis.state import Array
from rig._errors import RigError
from rig._file.units import dimensions

Units = Sequence[Sequence[str | None]]  # by rows; "" has no unit, and None is an entry that is 0

_LARGEST = 12  # rows or columns


class Table:
    """The entries' units, as powers of each dimension and the logarithm of a scale."""

    def __init__(self, units: Units) -> None:
        rows = [] if isinstance(units, str) else [row for row in units if not isinstance(row, str)]
        if not rows or len(rows) != len(units) or len({len(row) for row in rows}) != 1:
            raise RigError('units: give a list for each row, such as [["", "m"], ["1/m", ""]].')
        self.shape = len(rows), len(rows[0])
        if max(self.shape) > _LARGEST:
            raise RigError(f"units: give at most {_LARGEST} rows and columns.")
        try:
            found = {
                (j, k): dimensions(unit)
                for j, row in enumerate(rows)
                for k, unit in enumerate(row)
                if unit is not None
            }
        except ValueError as error:
            raise RigError(f"units: {error}") from None
        if not found:
            raise RigError("units: every entry is None. Give the units of those that are not 0.")
        self.names = sorted({name for powers, _ in found.values() for name in powers})
        self.j, self.k = np.transpose(list(found))
        self.powers = np.array(
            [[*(p.get(name, 0) for name in self.names), np.log(size)] for p, size in found.values()]
        )

    def _fit(self, pattern: Array) -> Array | None:
        """Units for the columns of `pattern` whose products are the entries', if there are any."""
        found = np.linalg.lstsq(pattern, self.powers)[0]
        return found if np.allclose(pattern @ found, self.powers, atol=1e-9) else None

    def factors(self) -> Array | None:
        """A unit for each row and then each column, whose products are the entries'."""
        return self._fit(np.hstack([np.eye(self.shape[0])[self.j], np.eye(self.shape[1])[self.k]]))

    def has_eigenvalues(self) -> bool:
        if self.shape[0] != self.shape[1]:
            return False
        each = np.eye(self.shape[0])
        return self._fit(np.c_[each[self.j] - each[self.k], np.ones(len(self.j))]) is not None

    def mixed(self) -> tuple[bool, bool]:
        """Whether the rows' units differ, and whether the columns' do."""
        if self.factors() is None:
            raise RigError("units: no vector can multiply this matrix. See `check_units`.")
        return tuple(  # type: ignore[return-value]
            self._fit(np.eye(self.shape[1 - axis])[index]) is None
            for axis, index in enumerate((self.k, self.j))
        )

    def gram_terms(self, factors: Array) -> list[str]:
        """The dimensions that det(A Aᵀ) adds up, by the Cauchy–Binet formula."""
        rows, columns = np.split(factors[:, :-1], [self.shape[0]])
        sums = {
            tuple((2 * (rows.sum(axis=0) + np.sum(chosen, axis=0))).round(6) + 0.0)
            for chosen in combinations(columns, len(rows))
        }
        return [
            " ".join(f"{n.strip('[]')}^{p:g}" for n, p in zip(self.names, powers, strict=True) if p)
            or "1"
            for powers in sorted(sums)
        ]


def check_units(units: Units) -> Result:
    """Say whether a matrix with these units has a product, eigenvalues or singular values.

    Args:
        units: The unit of each entry, as rows of text. An angle counts as having none.
    """
    table = Table(units)
    factors = table.factors()
    numbers = {"product": False, "eigenvalues": False, "singular_values": False, "gram": False}
    if factors is None:
        text = (
            "No vector can multiply this matrix: its columns' units are not proportional, so some "
            "row would add unlike quantities. Check each 2 by 2 minor."
        )
        return Result("Units", text, "exact", numbers | {"gram_terms": []})
    rows, columns = table.mixed()
    terms = table.gram_terms(factors)
    numbers = {
        "product": True,
        "eigenvalues": table.has_eigenvalues(),
        "singular_values": not (rows or columns),
        "gram": not columns,
    }
    text = "y = A x is consistent. "
    if table.shape[0] == table.shape[1]:
        text += f"Its eigenvalues have {'a' if numbers['eigenvalues'] else 'no'} meaning. "
    if rows or columns:
        which = listed(name for name, mixed in (("rows", rows), ("columns", columns)) if mixed)
        text += (
            f"Its {which} mix units, so its singular values, pseudo-inverse, condition number and "
            "manipulability change with the choice of unit: give a metric."
        )
    else:
        text += "Its entries share one unit, so its singular values need no metric."
    if len(terms) > 1:
        text += f" det(A Aᵀ) adds {listed(terms)}, and has no meaning."
    return Result("Units", text, "exact", numbers | {"gram_terms": terms})

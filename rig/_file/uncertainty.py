"""The `[uncertainty]` table, which `rig fit` writes and `rig sweep --from-fit` draws from."""

import numpy as np

from rig._file.section import BadKey, Section, described, key


class Uncertainty(Section):
    """How well a fit knows its values. `rig fit` writes it, and `--from-fit` draws from it."""

    keys: tuple[str, ...] = described(..., "The fitted keys.")
    intervals: tuple[float, ...] = key(
        above=0, size="any", doc="Half the 95 % interval of each, in SI."
    )
    correlation: tuple[tuple[float, ...], ...] = key(
        least=-1, most=1, size="any", rows=True, doc="The matrix of their correlations."
    )

    def _check(self) -> None:
        n, again = len(self.keys), "Fit again, or remove the table."
        if not n or len(self.intervals) != n:
            raise BadKey("intervals", f"must have one number for each of keys. {again}")
        if [len(row) for row in self.correlation] != [n] * n:
            raise BadKey("correlation", f"must have {n} rows of {n}. {again}")
        matrix = np.array(self.correlation)
        unit = np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)
        if not unit or np.linalg.eigvalsh(matrix)[0] < -1e-3:
            raise BadKey("correlation", f"is not a correlation matrix. {again}")

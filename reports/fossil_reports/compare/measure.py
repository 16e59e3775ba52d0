"""One statistic across the paired shaders, and its sums."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fossil_reports.names.figures import Number
from fossil_reports.names.statistics import Statistic

Values = NDArray[Any]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]


def exact_sum(values: Values) -> Number:
    """A sum that does not depend on the order of the rows."""
    return math.fsum(values.tolist()) if values.dtype.kind == "f" else int(values.sum())


@dataclass(frozen=True)
class Total:
    """A statistic summed over some shaders. `helped_by` and `hurt_by` are each group's signed change."""

    statistic: Statistic
    before: Number
    after: Number
    helped: int
    hurt: int
    helped_by: Number
    hurt_by: Number

    @property
    def changed(self) -> bool:
        # Decimal fractions that cancel leave a last bit behind.
        if isinstance(self.before, float):
            return not math.isclose(self.before, self.after, rel_tol=1e-15)
        return self.before != self.after

    @property
    def worsening(self) -> Number:
        """The change, positive when it is for the worse."""
        change = self.after - self.before if self.changed else 0
        return -change if self.statistic.more_is_better else change


@dataclass(frozen=True, eq=False)
class Measure:
    """Both values of each paired shader. Where `present` is false a side has none, and both read zero."""

    statistic: Statistic
    before: Values
    after: Values
    present: Mask

    @cached_property
    def worsening(self) -> Values:
        """Each shader's change, positive when it is for the worse."""
        return self.before - self.after if self.statistic.more_is_better else self.after - self.before

    @cached_property
    def moved(self) -> Rows:
        return np.flatnonzero(self.before != self.after)

    def values(self, row: int) -> tuple[Number, Number]:
        return self.before.item(row), self.after.item(row)

    def relative_worsening(self, rows: Rows) -> NDArray[np.float64]:
        """`worsening` as a fraction of BEFORE for rows that moved; infinite from zero."""
        with np.errstate(divide="ignore"):
            return self.worsening[rows].astype(np.float64) / np.abs(self.before[rows].astype(np.float64))

    def total(self, rows: Mask | Rows | slice) -> Total:
        before, after = self.before[rows], self.after[rows]
        change = after - before
        zero = np.zeros(1, change.dtype)
        falls = int(np.count_nonzero(change < 0)), exact_sum(np.minimum(change, zero))
        rises = int(np.count_nonzero(change > 0)), exact_sum(np.maximum(change, zero))
        helped, hurt = (rises, falls) if self.statistic.more_is_better else (falls, rises)
        return Total(
            self.statistic, exact_sum(before), exact_sum(after), helped[0], hurt[0], helped[1], hurt[1]
        )

    def sums_by(self, groups: Rows, count: int) -> tuple[Values, Values]:
        """BEFORE's and AFTER's sum for each of `count` groups."""
        sums = np.zeros((2, count), self.before.dtype)
        np.add.at(sums[0], groups, self.before)
        np.add.at(sums[1], groups, self.after)
        if sums.dtype.kind == "f":
            sums[1] = np.where(np.isclose(sums[0], sums[1], rtol=1e-12, atol=0), sums[0], sums[1])
        return sums[0], sums[1]


def column_values(column: "pd.Series[Any]", rows: Rows) -> tuple[Values, Mask]:
    """A nullable column as plain numbers, zero where missing, and where it is not missing."""
    kind = {"f": np.float64, "u": np.uint64}.get(column.dtype.kind, np.int64)
    missing = column.array.isna()
    values: Values
    if missing.any():
        values, present = column.to_numpy(kind, na_value=0).take(rows), ~np.take(missing, rows)
    else:
        values, present = column.to_numpy(kind).take(rows), np.ones(len(rows), bool)
    if kind is np.float64:
        present &= np.isfinite(values)
        return np.where(present, values, 0.0), present
    largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    # Python's integers take over where a sum could wrap round.
    return values.astype(object if largest * len(values) >= 2**62 else np.int64, copy=False), present

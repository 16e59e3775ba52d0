"""Which shaders of two runs have the same code, as far as their hashes can tell."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fossil_reports.compare.measure import Mask, Rows
from fossil_reports.compare.pairing import shared_text_codes
from fossil_reports.names.statistics import OF_ASSEMBLY
from fossil_reports.runs.run import Run


@dataclass(frozen=True, eq=False)
class PairedCode:
    """An entry for each pair of shaders."""

    before: Rows
    """A number for the code hash; -1 without one that can be compared."""
    after: Rows
    of_assembly: Mask

    @property
    def hashed(self) -> Mask:
        return (self.before >= 0) & (self.after >= 0)

    @property
    def changed(self) -> Mask:
        return self.hashed & np.not_equal(self.before, self.after)

    @property
    def whole(self) -> Mask:
        """Where equal hashes mean equal code and data."""
        return self.hashed & ~self.of_assembly


class CodeHashes:
    def __init__(self, before: Run, after: Run) -> None:
        hashes = before.frame["code_hash"], after.frame["code_hash"]
        kinds = [_kinds(each) for each in hashes]
        split = [len(before.frame)]
        self._numbers = np.split(shared_text_codes(*hashes), split)
        self._kinds = np.split(shared_text_codes(*kinds), split)
        self._of_assembly = kinds[1].eq(OF_ASSEMBLY).to_numpy(bool, na_value=False)

    def paired(self, before: Rows, after: Rows) -> PairedCode:
        old, new = self._numbers[0][before], self._numbers[1][after]
        # A hash of the assembly says nothing about one of the binary.
        old[(self._kinds[0][before] != self._kinds[1][after]) & (new >= 0)] = -1
        return PairedCode(old, new, self._of_assembly[after])


def _kinds(hashes: "pd.Series[Any]") -> "pd.Series[str]":
    """A hash that we made starts with what it was made of, as in `asm:`. A driver's own has no such word."""
    texts = hashes.astype("string")
    if not texts.str.contains(":", regex=False).any():
        return texts.str.slice(0, 0)
    return texts.str.replace("[^:]+$", "", regex=True)

"""The outcome of verifying one shader."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class Verdict:
    """`undecided` and `unsupported` shaders are compiled, but do not count as executed."""

    stage: str
    status: Literal["matched", "mismatch", "undecided", "unsupported"]
    message: str = ""
    values: int = 0  # scalars compared, over all lanes and workloads
    outputs: int = 0  # output components that the SPIR-V writes and the pipeline uses
    decided_outputs: int = 0
    blocks: int = 0  # of the machine code
    covered_blocks: int = 0

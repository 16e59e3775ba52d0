"""The outcome of verifying one shader."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class Verdict:
    """Only `matched` and `mismatch` count as executed. `timeout` and `crash` are those of the check."""

    stage: str
    status: Literal["matched", "mismatch", "undecided", "unsupported", "timeout", "crash"]
    message: str = ""
    values: int = 0  # scalars compared, over all lanes and workloads
    outputs: int = 0  # output components that the SPIR-V writes and the pipeline uses
    decided_outputs: int = 0
    blocks: int = 0  # of the machine code
    covered_blocks: int = 0
    workloads: int = 0  # that were run to their end
    instructions: int = 0  # executed, over all waves and workloads
    # The rest comes from a comparison with BEFORE's code.
    control: str = ""  # of a mismatch: BEFORE's status on the same workloads, if it has code to run
    agreement: str = ""  # of a match: "identical" to the bit, or "differs" as Vulkan allows
    unreached: int = 0  # changed instructions that never ran

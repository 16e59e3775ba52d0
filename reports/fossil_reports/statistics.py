"""Statistics' names, directions and line order. Workers import this, so it needs no pandas."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from fossil_reports.metadata import StatisticEntry

KEY_COLUMNS = ("target", "source", "pipeline", "stage")
FIXED_COLUMNS = (
    "target",
    "source",
    "app",
    "pipeline",
    "stage",
    "outcome",
    "message",
    "code_hash",
    "compile_ms",
)

ORDER_TODAY = (
    "MaxWaves", "Instrs", "CodeSize", "SGPRs", "VGPRs", "SpillSGPRs", "SpillVGPRs", "PrivVGPRs", "LDS",
    "Scratch", "Latency", "InvThroughput", "VClause", "SClause", "Copies", "Branches", "PreSGPRs",
    "PreVGPRs", "VALU", "SALU", "VMEM", "SMEM", "VOPD",
)  # fmt: skip
ORDER_2020 = (
    "SGPRs", "VGPRs", "SpillSGPRs", "SpillVGPRs", "CodeSize", "Scratch", "MaxWaves", "Instrs", "Cycles",
    "VMEMScore", "SMEMScore", "VMEM", "SMEM", "VClause", "SClause", "Copies", "Branches", "PreSGPRs",
    "PreVGPRs",
)  # fmt: skip
SUBGROUP_SIZE = "Subgroup size"

_DRIVER_COLUMNS = {
    # AMD
    "Subgroups per SIMD": "MaxWaves",
    "Instructions": "Instrs",
    "Code size": "CodeSize",
    "Spilled SGPRs": "SpillSGPRs",
    "Spilled VGPRs": "SpillVGPRs",
    "PrivMem VGPRs": "PrivVGPRs",
    "LDS size": "LDS",
    "Scratch size": "Scratch",
    "Inverse Throughput": "InvThroughput",
    "VMEM Clause": "VClause",
    "SMEM Clause": "SClause",
    "Pre-Sched SGPRs": "PreSGPRs",
    "Pre-Sched VGPRs": "PreVGPRs",
    "Combined inputs": "Inputs",
    "Combined outputs": "Outputs",
    "Busy Cycles": "Cycles",
    "VMEM Score": "VMEMScore",
    "SMEM Score": "SMEMScore",
    # Intel
    "Instruction Count": "Instrs",
    "SEND Count": "Send messages",
    "SENDs": "Send messages",
    "Loop Count": "Loop count",
    "Cycle Count": "Cycles",
    "Spill Count": "Spill count",
    "Fill Count": "Fill count",
    # Turnip
    "Max Waves Per Core": "MaxWaves",
    "NOPs Count": "NOPs",
    "MOV Count": "MOVs",
    "COV Count": "COVs",
    "Registers used": "Full",
    "Half-registers used": "Half",
    "Last interpolation instruction": "last-baryf",
    "Last helper instruction": "last-helper",
    "Instructions with SS sync bit": "(ss)",
    "Instructions with SY sync bit": "(sy)",
    "Estimated cycles stalled on SS": "(ss)-stall",
    "Estimated cycles stalled on SY": "(sy)-stall",
    "STP Count": "STPs",
    "LDP Count": "LDPs",
    "Preamble Instruction Count": "Preamble Instrs",
    "Early preamble": "Early-preamble",
    "Const file size": "Constlen",
    **{f"cat{category} instructions": f"Cat{category}" for category in range(8)},
    # NVK
    "Static cycle count": "Static cycles",
    "Number of GPRs": "GPRs",
    "SLM size": "SLM",
}
_NAMES = {
    name.casefold(): name for name in (*ORDER_TODAY, *ORDER_2020, *_DRIVER_COLUMNS.values(), SUBGROUP_SIZE)
} | {column.casefold(): name for column, name in _DRIVER_COLUMNS.items()}
_PRINTED = {"VMEMScore": "VMEM", "SMEMScore": "SMEM"}
_OCCUPANCY = {"maxwaves", "waves", "threads", "thread count", "vrt threads", "max warps/sm"}
_MORE_IS_BETTER = _OCCUPANCY | {"vmemscore", "smemscore", "vopd", "max dispatch width", "subgroup size"}
_CODE_HASHES = ("hash", "source hash")


@dataclass(frozen=True)
class Statistic:
    name: str
    more_is_better: bool = False

    @classmethod
    def named(cls, name: str) -> "Statistic":
        """With the direction that we know for it; less is better for one that we have never seen."""
        return cls(name, name.casefold() in _MORE_IS_BETTER)

    @property
    def printed(self) -> str:
        return _PRINTED.get(self.name, self.name)

    @property
    def is_occupancy(self) -> bool:
        return self.name.casefold() in _OCCUPANCY

    @property
    def is_spill(self) -> bool:
        return "spill" in self.name.casefold()


def statistic_name(column: str) -> str | None:
    """The run's column for a driver's statistic; None for hashes and durations, which are not summed."""
    column = column.strip()
    folded = column.casefold()
    if "hash" in folded.split() or folded.endswith("duration (ns)"):
        return None
    if column in FIXED_COLUMNS:
        return f"{column} (statistic)"
    return _NAMES.get(folded, column)


def is_known(column: str) -> bool:
    return column.casefold() in _NAMES


def code_hash_column(columns: Iterable[str]) -> str | None:
    """Which of a driver's columns identifies the code. `Driver pipeline hash` never does."""
    found = {column.strip().casefold(): column for column in columns}
    return next((found[name] for name in _CODE_HASHES if name in found), None)


def from_driver(values: Mapping[str, int | float]) -> tuple[dict[str, int | float], str | None]:
    """A driver's statistics under our names, and its code hash as decimal text."""
    statistics: dict[str, int | float] = {}
    for column, value in values.items():
        if name := statistic_name(column):
            statistics[column if name in statistics else name] = (
                int(value) if isinstance(value, bool) else value
            )
    hashed = code_hash_column(values)
    return statistics, None if hashed is None else str(values[hashed])


def in_order(names: Iterable[str], order: Sequence[str] | None = None) -> list[str]:
    """`names` in line order, unlisted ones last. By default the order of the era that they come from."""
    names = list(dict.fromkeys(names))
    if order is None:
        from_2020 = "VMEMScore" in names or (
            "Cycles" in names and "VGPRs" in names and "Latency" not in names
        )
        order = ORDER_2020 if from_2020 else ORDER_TODAY
    return [name for name in order if name in names] + [name for name in names if name not in order]


def describe(names: Iterable[str], order: Sequence[str] | None = None) -> list[StatisticEntry]:
    """The `statistics` entry of a run's metadata: each one's direction, in line order."""
    return [
        {"name": name, "more_is_better": Statistic.named(name).more_is_better}
        for name in in_order(names, order)
    ]


def find(wanted: str, statistics: Iterable[Statistic]) -> Statistic | None:
    """The statistic that a user means: by name, printed name or driver's column, in any letter case."""
    known = list(statistics)
    wanted = wanted.strip()
    ours = (statistic_name(wanted) or wanted).casefold()
    matches = (
        [each for each in known if each.name == wanted]
        or [each for each in known if (statistic_name(each.name) or each.name).casefold() == ours]
        or [each for each in known if wanted.casefold() in (each.printed.casefold(), each.name.casefold())]
    )
    return matches[0] if matches else None

"""Statistics' names, directions and line order. Workers import this, so it needs no pandas."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypedDict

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
OF_ASSEMBLY = "asm:"
"""Starts a code hash that we made of a listing alone, which may miss constants."""

_CATEGORIES = {f"cat{category} instructions": f"cat{category}" for category in range(8)}

# The names are those of Mesa's shader_stats.xml, except that Instrs and CodeSize are spelt alike everywhere.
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
    "SEND Count": "Sends",
    "Loop Count": "Loops",
    "Cycle Count": "Cycles",
    "Spill Count": "Spills",
    "Fill Count": "Fills",
    # Adreno
    "Max Waves Per Core": "MaxWaves",
    "NOPs Count": "NOPs",
    "MOV Count": "MOV",
    "COV Count": "COV",
    "Half-registers used": "Half",
    "Last interpolation instruction": "Last-baryf",
    "Last helper instruction": "Last-helper",
    "Instructions with SS sync bit": "(ss)",
    "Instructions with SY sync bit": "(sy)",
    "Estimated cycles stalled on SS": "(ss)-stall",
    "Estimated cycles stalled on SY": "(sy)-stall",
    "STP Count": "STPs",
    "LDP Count": "LDPs",
    "Preamble Instruction Count": "Preamble inst",
    "Early preamble": "Early-preamble",
    "Const file size": "Constlen",
    **_CATEGORIES,
    # AGX
    "Preamble instructions": "Preamble inst",
    # VideoCore
    "TMU Spills": "Spills",
    "TMU Fills": "Fills",
    "QPU Read Stalls": "Read Stalls",
}
# Columns whose meaning depends on the driver, which is known by another column that only it has.
_COLUMNS_BESIDE = {
    "half-registers used": {"registers used": "Full"},  # Adreno
    "tuples": {"arithmetic": "Arith", "texture": "T", "load/store": "LDST", "varying": "V"},  # Bifrost
    "sfu": {"texture": "T", "load/store": "LS", "varying": "V"},  # Valhall
    "temp count": {name.casefold(): name for name in ("Scratch size", "Spill count", "Loop count")},  # Rogue
}
# Each driver's own order of lines, by a statistic that only it has.
_ORDER_BESIDE = {
    "Sends": (
        "Instrs", "CodeSize", "Sends", "Loops", "Cycles", "Spills", "Fills", "Scratch Memory Size",
        "GRF registers", "Max dispatch width", "Max live registers", "Workgroup Memory Size",
        "Non SSA regs after NIR",
    ),
    "(ss)": (
        "MaxWaves", "Instrs", "CodeSize", "NOPs", "MOV", "COV", "Full", "Half", "Last-baryf", "Last-helper",
        "(ss)", "(sy)", "(ss)-stall", "(sy)-stall", *_CATEGORIES.values(), "Loops", "STPs", "LDPs",
        "Preamble inst", "Early-preamble", "Constlen",
    ),
    "FSCIB": (
        "Instrs", "ALU", "FSCIB", "IC", "CodeSize", "GPRs", "Uniforms", "Scratch", "Threads", "Loops",
        "Spills", "Fills", "Preamble inst",
    ),
    "Number of GPRs": (
        "Instrs", "Static cycle count", "Max warps/SM", "Spills to memory", "Fills from memory",
        "Spills to reg", "Fills from reg", "CodeSize", "Number of GPRs", "SLM size",
    ),
}  # fmt: skip
# One order that nearly agrees with every OpenGL driver's own line.
_OPENGL_ORDER = (
    "instructions", "dw", "nops", "non-nops", "mov", "cov", "vinst", "sinst", "predicate",
    "flowcontrol", "alu", "fscib", "ic", "tuples", "clauses", "bundles", "cycles", "SGPRs", "VGPRs",
    "CodeSize", "gprs", "half", "full", "constlen", "LDS", "Scratch", "MaxWaves",
    "threads", "loops", "SpillSGPRs", "SpillVGPRs", "spills", "fills", "sends",
)  # fmt: skip
# What stored runs and shader-db's logs of other years call a statistic. These only pair, and rename nothing.
_OTHER_SPELLINGS = {
    "Instrs": ("inst",),
    "CodeSize": ("bytes", "dwords"),
    "MaxWaves": ("waves", "max waves"),
    "Sends": ("send messages",),
    "MOV": ("movs",),
    "COV": ("covs",),
    "Full": ("registers used",),
    "(ss)-stall": ("sstall",),
    "(sy)-stall": ("systall",),
    "STPs": ("stp",),
    "LDPs": ("ldp",),
    "Preamble inst": ("preamble instrs", "preamble-inst", "preamble-instr"),
    "GPRs": ("number of gprs", "halfregs"),
    "Static cycle count": ("static cycles",),
    "SLM size": ("slm",),
}
_NAMES = {
    name.casefold(): name
    for names in (ORDER_TODAY, ORDER_2020, _DRIVER_COLUMNS.values(), *_ORDER_BESIDE.values(), [SUBGROUP_SIZE])
    for name in names
} | {column.casefold(): name for column, name in _DRIVER_COLUMNS.items()}
_SPELT_TODAY = _NAMES | {other: name for name, others in _OTHER_SPELLINGS.items() for other in others}
_PRINTED = {"VMEMScore": "VMEM", "SMEMScore": "SMEM"}
_OCCUPANCY = {"maxwaves", "threads", "thread count", "vrt threads", "max warps/sm"}
_MORE_IS_BETTER = _OCCUPANCY | {"vmemscore", "smemscore", "vopd", "max dispatch width", "subgroup size"}


class StatisticEntry(TypedDict):
    name: str
    more_is_better: bool


@dataclass(frozen=True)
class Statistic:
    name: str
    more_is_better: bool = False

    @classmethod
    def named(cls, name: str) -> "Statistic":
        """With the direction that we know for it; less is better for one that we have never seen."""
        return cls(name, meaning(name) in _MORE_IS_BETTER)

    @property
    def printed(self) -> str:
        return _PRINTED.get(self.name, self.name)

    @property
    def is_occupancy(self) -> bool:
        return meaning(self.name) in _OCCUPANCY

    @property
    def is_spill(self) -> bool:
        return "spill" in self.name.casefold()


def statistic_name(column: str, beside: Iterable[str] = ()) -> str | None:
    """The run's column for a driver's, given its others. None for a hash or a duration."""
    column = column.strip()
    folded = column.casefold()
    if "hash" in folded.split() or folded == "driverhash" or folded.endswith("duration (ns)"):
        return None
    if column in FIXED_COLUMNS:
        return f"{column} (statistic)"
    for other in beside:
        if name := _COLUMNS_BESIDE.get(other.strip().casefold(), {}).get(folded):
            return name
    return _NAMES.get(folded, column)


def meaning(name: str) -> str:
    """Equal for all the names that one statistic has had."""
    return _SPELT_TODAY.get(name.casefold(), name).casefold()


def is_known(column: str) -> bool:
    return column.casefold() in _SPELT_TODAY


def known_names() -> list[str]:
    return list(dict.fromkeys(_SPELT_TODAY.values()))


def code_hash_column(columns: Iterable[str]) -> str | None:
    """Which of a driver's columns identifies the code. `Source hash` and `Driver pipeline hash` never do."""
    return next((column for column in columns if column.strip().casefold() == "hash"), None)


def from_driver(values: Mapping[str, int | float]) -> tuple[dict[str, int | float], str | None]:
    """A driver's statistics under our names, and its code hash as decimal text."""
    names, hashed = _names_for(tuple(values))
    statistics = {name: values[column] + 0 for name, column in names.items()}  # A bool becomes a number.
    return statistics, None if hashed is None else str(values[hashed])


@cache
def _names_for(columns: tuple[str, ...]) -> tuple[dict[str, str], str | None]:
    names: dict[str, str] = {}
    for column in columns:
        if name := statistic_name(column, columns):
            names[column if name in names else name] = column
    return names, code_hash_column(columns)


def in_drivers_order(statistics: Sequence[Statistic]) -> list[Statistic]:
    """One target's lines, in an order that does not depend on the other vendors of its run.

    A shader-db log, which has no `Instrs`, keeps its own.
    """
    names = {each.name for each in statistics}
    order = next((order for mark, order in _ORDER_BESIDE.items() if {mark, "Instrs"} <= names), ())
    return sorted(statistics, key=lambda each: order.index(each.name) if each.name in order else len(order))


def in_opengl_order(statistics: Sequence[Statistic]) -> list[Statistic]:
    places = {meaning(name): place for place, name in enumerate(_OPENGL_ORDER)}
    return sorted(statistics, key=lambda each: (places.get(meaning(each.name), len(places)), each.name))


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
    matches = (
        [each for each in known if each.name in (wanted, f"{wanted} (statistic)")]
        or [each for each in known if each.name == statistic_name(wanted)]
        or [each for each in known if meaning(each.name) == meaning(wanted)]
        or [each for each in known if wanted.casefold() in (each.printed.casefold(), each.name.casefold())]
    )
    return matches[0] if matches else None

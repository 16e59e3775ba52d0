"""What a run records besides its rows. It is stored as JSON, and every entry is optional."""

from typing import NotRequired, TypedDict

from fossil_reports.names.statistics import StatisticEntry

INPUT_DIGEST = "input_digest"
"""The column after a run's statistics. Imported results and older runs lack it."""
DIGEST_DIGITS = 16
API = "api"
"""The next column, in a run with an OpenGL driver: `vulkan` or `opengl`, for the driver of each row."""
VERDICT = "verdict"
"""A further column, if verification was asked for. The affected shaders have a value in it."""
MATCHED, MISCOMPILED, UNCHECKED = "matched", "miscompiled", "not checked"
IDENTICAL, DIFFERED, PARTLY_RUN = "bit-identical", "differed legally", "some changed code never ran"
"""These may follow `matched`, each after a comma and a space."""


class TargetEntry(TypedDict):
    compiler: str
    device: str
    identity: str
    """The compiler's part of the cache key."""
    opengl: NotRequired["TargetEntry"]
    """If the target has run two drivers. The rest is then about its Vulkan driver."""


class CorpusEntry(TypedDict):
    paths: list[str]
    """Absolute; none for the bundled corpus."""
    digest: str
    digest_of: NotRequired[str]
    """If it is not of the content, as today's are. Only digests of one kind can be compared."""
    pipelines: int
    unreadable: NotRequired[int]
    """How many of its shader files and archives could not be read."""
    synthetic: NotRequired[bool]
    """Whether it is the bundled corpus, or a part of that."""
    configured: NotRequired[bool]
    """Whether the configuration named it."""
    damaged: NotRequired[int]
    """How many of its archives were read only in part, so that pipelines may be missing."""


class CommitEntry(TypedDict):
    id: str
    subject: str
    modified: bool
    """Whether the working tree that was built had changes on top of the commit."""


class Sample(TypedDict):
    pipelines: int
    of: int


Samples = tuple[list[float], list[float]]
"""BEFORE's and AFTER's value in each round."""


class PartTiming(TypedDict):
    seconds: dict[str, Samples]
    """By source."""
    instructions: dict[str, Samples]
    """Empty where the kernel did not count them."""
    slowed: list[tuple[str, str, Samples]]
    """The source and name of the pipelines that slowed most."""
    pipelines: int
    failed: int
    peak_bytes: list[int]


class Timing(TypedDict):
    against: list[str]
    """What tells the run that this one was timed against."""
    parts: dict[str, PartTiming]


class Metadata(TypedDict, total=False):
    format_version: int
    fossil_db: str
    created: str
    configuration: str
    """As the user typed it."""
    words: list[str]
    """The configuration as it ran."""
    commit: CommitEntry
    """What the compiler was built from, if we built it."""
    stale_build: str
    """The build folder that the compiler came from, if that was older than its source."""
    targets: dict[str, TargetEntry]
    corpus: CorpusEntry
    statistics: list[StatisticEntry]
    """In line order."""
    sample: Sample
    """Present when only part of the corpus was compiled."""
    rows: int
    """How many rows the run was made with, so that a filtered copy is known for one."""
    cached: int
    """How many results came from the cache, and so were timed in another run."""
    cpu_seconds: float
    """The compile time of an imported run whose rows have none."""
    timing: Timing
    """What `--time` measured, in AFTER's run."""
    decimals: int
    """How many digits of a fraction an imported file has kept."""
    one_replay: bool
    """Whether an imported file is from one call of fossilize-replay, which writes no pipeline twice."""
    doubts: list[str]
    """Why results of an imported file may be missing or wrong, a sentence each."""
    notes: list[str]
    """What an importer passed over that is no result, a sentence each."""
    miscompiles: list[str]
    """What `compare --verify` found wrong with this run's code, a sentence each."""
    ignored: list[str]
    """The statistics that fossil.toml has taken out."""


def identities(metadata: Metadata) -> list[str]:
    """The key of each target's compiler, and then of its OpenGL driver if it ran two."""
    targets = metadata.get("targets", {}).values()
    return [each["identity"] for target in targets for each in (target, target.get("opengl", target))]

"""What a back end provides: a `Backend` in the parent process and a `Compiler` in each worker.

Workers import this module, so it stays light.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, Literal, TypeVar

from fossil.cache.own_code import folder_digest
from fossil.config.configuration import Configuration, variable_word
from fossil.errors import UserError
from fossil_datasets import File, Item, Pipeline
from fossil_reports.names.apis import Api
from fossil_reports.names.chips import target_name

if TYPE_CHECKING:
    from fossil_check.verdict import Verdict

Outcome = Literal["ok", "unsupported", "error", "crash", "timeout"]
Content = TypeVar("Content", Pipeline, File)

WHOLE_PIPELINE = "*"
DEFAULT_TARGET = "navi10"
WITHOUT_LISTINGS = "without listings"
"""An option that `debug` and timing add: the compiler is to print nothing that the user has not asked for."""


@dataclass(frozen=True, slots=True)
class Row:
    """The result for one shader, or with the stage `WHOLE_PIPELINE` why a pipeline has none."""

    stage: str
    statistics: Mapping[str, int | float] = field(default_factory=dict)
    """By the run's column name. Leave out what is not known."""
    code_hash: str | None = None
    outcome: Outcome = "ok"
    """A result is cached only if all its rows are `ok` or `unsupported`."""
    message: str | None = None
    """Why it failed. In the first row of a pipeline that compiled, what the compiler printed."""
    function: str | None = None
    """For an item with several functions; the row's `pipeline` is then `name:function`."""


def failed(outcome: Outcome, message: str) -> list[Row]:
    """The one row of a pipeline that fails as a whole."""
    return [Row(WHOLE_PIPELINE, outcome=outcome, message=message)]


MAIN_LABEL, PREAMBLE_LABEL = "main:", "preamble:"
"""Lines that part a listing in which nothing else does."""


@dataclass(frozen=True, slots=True)
class Listing:
    """A text that the compiler shows of one shader. A shader's listings are in pass order, assembly last."""

    stage: str
    name: str
    text: str
    function: str | None = None


@dataclass(frozen=True, slots=True)
class Description:
    """Which compiler a worker has loaded. All of it is part of the cache key."""

    compiler: str
    """Name and version, for people."""
    device: str
    files: Mapping[str, Path]
    """Every file whose content can change the results, under a label that is the same on any machine."""
    target: str | None = None
    """The `target` column, where the compiler decides it and not the user."""
    folders: Sequence[Path] = ()
    """Those in which a new file could join `files`."""
    own_files: Sequence[Path] | None = None
    """Those to search for the variables that it reads. By default all that are not the system's."""


@dataclass(frozen=True, slots=True)
class KnownTarget:
    name: str
    other_names: Sequence[str] = ()
    compiler: str = ""
    """Where the back end has several."""
    api: Api = Api.VULKAN


@dataclass(frozen=True, slots=True)
class VerifyRequest:
    seed: int
    use_cache: bool
    stages: tuple[str, ...] = ()
    """By default all."""
    control: bytes | None = None
    """BEFORE's `code_to_verify` for this pipeline, to run beside AFTER's."""
    budget: int = 1 << 20
    """For each shader's search for trouble, in units of work that take about a microsecond."""

    def wants(self, stage: str) -> bool:
        return not self.stages or stage in self.stages


class Compiler(ABC, Generic[Content]):
    """One configuration and target, for the life of a worker process.

    The constructor and `describe` raise UserError for a bad set-up, which ends the run. An exception
    from any other method costs only that item. `workers.tasks` calls them.
    """

    def __init__(self, target: str, options: Mapping[str, str]) -> None:
        self.target = target
        self.options = options
        self.warnings: list[str] = []
        """Anything appended here is shown to the user, once."""
        self.unread_options: frozenset[str] = frozenset()
        """Those on which the latest result surely does not depend."""

    @abstractmethod
    def describe(self) -> Description: ...

    @abstractmethod
    def compile(self, content: Content) -> list[Row]: ...

    def listings(self, content: Content) -> tuple[list[Row], list[Listing]]:
        """Compile as `compile` does, and keep the intermediate forms and the assembly."""
        return self.compile(content), []

    def verify(self, content: Content, request: VerifyRequest) -> "list[Verdict] | list[Row]":
        """A verdict for each shader, or the rows that say why there is no code to execute."""
        return failed("unsupported", "this back end's code cannot be executed")

    def code_to_verify(self, content: Content) -> bytes | None:
        """All that the checker needs to run this side's code in another side's worker."""
        return None


class Backend:
    """A configuration, checked, and the way to start workers for it."""

    summary: ClassVar[str]
    """One line for `doctor`."""
    how_to_get: ClassVar[str] = ""
    """What `doctor` advises when the back end does not work."""
    doctor_options: ClassVar[Sequence[str]] = ()
    """Words that `doctor` adds in order to start a worker, where an option is required."""
    compiler: ClassVar[str]
    """The worker's `Compiler` class, as `module:Class`."""
    api: ClassVar[Api] = Api.VULKAN
    """That of `compiler`. All but OpenGL's count as Vulkan's."""
    takes_opengl: ClassVar[bool] = False
    """Whether `parts` can give one for .shader_test files."""
    statistic_order: ClassVar[Sequence[str] | None] = None
    """The block's line order; by default that of today's Mesa."""
    verifiable: ClassVar[bool] = False
    """Whether its Compiler has `verify`."""
    tells_unread_options: ClassVar[bool] = False
    """Whether its Compiler sets `unread_options`."""
    cacheable = True
    """False where `Compiler.describe` cannot name all that the results depend on."""
    variables: ClassVar[str] = ""
    """A pattern for the inherited variables that its compilers read. A cluster is sent these."""
    runs_other_programs = False
    """Whether the compiler is a script, which may start programs that `Compiler.describe` does not name."""
    batch: ClassVar[int] = 1
    """How many quick pipelines a worker may get at once. After a crash all of them are compiled again."""
    has_fixed_statistics: ClassVar[bool] = True
    """Whether all pipelines of a kind get the same statistics."""

    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self.options = dict(configuration.options)
        """What the Compiler receives. A subclass may complete it, as by making paths absolute."""
        known = self.known_options()
        for name in self.options:
            if known is not None and name not in known:
                raise UserError(
                    f"{configuration.backend} has no option {name!r}. Its options: {', '.join(known)}. "
                    f"For an environment variable in lower case, write env.{name}=..."
                )

    def known_options(self) -> Sequence[str] | None:
        """None leaves the check to the worker."""
        return ()

    def words(self) -> list[str]:
        """The configuration as it is recorded: it runs the same compiler from any folder."""
        variables = [variable_word(name, value) for name, value in self.configuration.environment.items()]
        options = [
            f"{name}={self.options.get(name, value)}" for name, value in self.configuration.options.items()
        ]
        return [self.configuration.backend, *options, *variables]

    def targets(self, requested: Sequence[str]) -> list[str]:
        """The rows' names for the user's `--target` values. Raises UserError for one that is not known."""
        names = [target_name(name) for value in requested for name in value.split(",")] or [DEFAULT_TARGET]
        if "" in names:
            raise UserError(f"--target needs the name of a chip, such as {DEFAULT_TARGET}")
        return list(dict.fromkeys(names))

    def parts(self, requested: Sequence[str], apis: Collection[Api]) -> "list[tuple[Backend, str]]":
        """For a corpus with these APIs, each compiler that is needed: its back end and its target."""
        return [(self, target) for target in self.targets(requested)]

    def known_targets(self) -> list[KnownTarget]:
        """The targets that work here; none if the back end cannot tell."""
        return []

    def missing_parts(self) -> list[str]:
        """Why targets are absent from `known_targets`."""
        return []

    def work_key(self, item: Item) -> str:
        """Items with one key are compiled once, and share a result in the cache."""
        return item.digest

    @classmethod
    def file_patterns(cls, options: Mapping[str, str]) -> Sequence[str]:
        """Globs of the plain files that the compiler takes; none if it takes pipelines."""
        return ()

    def environment(self, target: str) -> dict[str, str]:
        """Variables to set before a worker starts, over those of the parent."""
        return dict(self.configuration.environment)

    def places(self, target: str) -> dict[str, str]:
        """The paths in its options and variables that only say where files lie, each with a stand-in.

        The cache's key has the stand-in, so that an equal build elsewhere has the same. Whatever is read
        there must be in `Compiler.describe`, or in the stand-in.
        """
        if not (kept := self.configuration.artifacts):
            return {}
        files = [path for path in Path(kept).rglob("*") if path.is_file() and path.suffix != ".pyc"]
        return {kept: folder_digest(Path(kept), sorted(files))}

    def python_sources(self) -> Sequence[str]:
        """Folders from which workers import other versions of our packages."""
        return ()

    def start_advice(self) -> str:
        """What to try when a worker dies while it loads the compiler."""
        return "Check the configuration; `fossil-db doctor` says what works here"

    def path_option(self, name: str) -> Path | None:
        """An option that names a file, which must exist. It is stored absolute."""
        if name not in self.options:
            return None
        path = Path(self.options[name]).absolute()
        if not path.is_file():
            raise UserError(f"{name}={self.options[name]}: there is no such file")
        self.options[name] = str(path)
        return path

"""From the words that a user typed to words that run: names expanded and revisions built."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import fossil_compiler
from fossil.backends import BACKENDS, create
from fossil.backends.base import KnownTarget
from fossil.config.configuration import Configuration, from_words, split_words
from fossil.config.corpus_apis import apis_in
from fossil.config.fossil_toml import (
    FILE_NAME,
    Recipe,
    Settings,
    load_settings,
    override,
    shipped_recipes,
    substitute,
)
from fossil.errors import UserError
from fossil.folders import cache_folder
from fossil.messages import note
from fossil.revisions.builds import Builder
from fossil.revisions.git import Commit, GitError

Paths = Sequence[str | Path] | None

_BUILD_SWITCHES = {"assertions": "-Db_ndebug", "debuginfo": "-Ddebug"}
_DRIVER_OPTIONS = ("icd=", "prefix=")
_BUILTIN_PACKAGE = "compiler/fossil_compiler"
_INSTALLED_COMPILER = Path(fossil_compiler.__file__).resolve().parent


@dataclass(frozen=True)
class Plan:
    """A configuration whose source is fixed, though it may not have been built yet."""

    outline: Configuration
    """With `{artifacts}` for the place of its build."""
    builder: Builder | None = None
    tree: str = ""
    title: str = ""

    @property
    def needs_building(self) -> bool:
        return self.builder is not None and not self.builder.kept_folder(self.tree).is_dir()

    def build(self) -> Configuration:
        """A revision is built unless it has been."""
        if self.builder is None:
            return self.outline
        artifacts = str(self.builder.artifacts(self.tree, self.title))
        words = substitute(list(self.outline.words), "{artifacts}", artifacts)
        return replace(from_words(words, self.outline.text), commit=self.outline.commit, artifacts=artifacts)

    def may_report(self, statistic: str) -> bool:
        return self.builder is None or self.builder.may_report(self.tree, statistic)


@dataclass(frozen=True)
class Revisions:
    """A configuration whose compiler can be built at any commit."""

    builder: Builder
    template: list[str]

    def at_commit(self, commit: Commit, text: str) -> Plan:
        return self._plan(commit, commit.tree, str(commit), text)

    def at_working_tree(self, text: str) -> Plan:
        """As it is now, whatever is edited while the other side is built."""
        try:
            head = self.builder.repository.commit("HEAD")
        except GitError:  # Nothing has been committed yet.
            head = None
        return self._plan(head, self.builder.working_tree(), "the working tree", text)

    def _plan(self, commit: Commit | None, tree: str, title: str, text: str) -> Plan:
        outline = from_words(self.template, text)
        if commit is not None:
            outline = replace(
                outline, commit={"id": commit.id, "subject": commit.subject, "modified": tree != commit.tree}
            )
        return Plan(outline, self.builder, tree, title)


def build_configuration(
    text: str, targets: Sequence[str] | None = None, corpus: Paths = None
) -> Configuration:
    return plan_configuration(text, targets, corpus).build()


def plan_configuration(text: str, targets: Sequence[str] | None = None, corpus: Paths = None) -> Plan:
    """What a user typed, with the names of fossil.toml expanded and its revision looked up."""
    words = split_words(text)
    from_words(words, text)  # A slip is found before a long build.
    settings = load_settings()
    _say_if_redefined(words[0], settings)
    words, revision = _take_revision(settings.expand(words))
    corpus = [own] if (own := _take(words, "corpus")[1]) else corpus
    if revision is not None:
        revisions = _revisions(words, settings, targets, corpus, "rev=")
        return revisions.at_commit(revisions.builder.commit(revision), text)
    if recipe := _recipe_in_use(words, settings):
        template = _template(recipe, words)
        if not _is_built(template):
            return Plan(from_words(template, text))
        return _revisions(words, settings, targets, corpus, words[0]).at_working_tree(text)
    for switch in _BUILD_SWITCHES if words[0] == "mesa" else ():
        if _take(words, switch)[1] is not None:
            raise UserError(
                f"{switch}= is for a Mesa that fossil-db builds. Use it inside a checkout of Mesa."
            )
    if words[0] == "builtin" and not any(word.startswith("source=") for word in words):
        package = (checkout := _checkout()) and (checkout / _BUILTIN_PACKAGE).resolve()
        if package and package != _INSTALLED_COMPILER:
            note(f"builtin is the compiler of this checkout, {package}, and not the installed one")
            words = [*words, f"source={package.parent}"]
    return Plan(from_words(words, text))


def revisions_of(
    words: list[str], settings: Settings, targets: Sequence[str] | None, corpus: Paths, command: str
) -> Revisions:
    """For a `command` that takes its revisions from a range."""
    if _take_revision(words)[1] is not None:
        raise UserError(f"{command} takes its revisions from the range. Leave out rev=.")
    _say_if_redefined(words[0], settings)
    return _revisions(_take_revision(settings.expand(words))[0], settings, targets, corpus, command)


def known_targets(text: str) -> tuple[list[KnownTarget], list[str]]:
    """A configuration's targets, and why others are missing. Mesa is not built just to ask it."""
    settings = load_settings()
    words = settings.expand(split_words(text))
    recipe = _recipe_in_use(words, settings)
    if recipe and recipe.is_mesa and _is_built(_template(recipe, words)):
        from fossil.revisions import mesa

        return mesa.known_targets(recipe), []
    backend = create(build_configuration(text))
    return backend.known_targets(), backend.missing_parts()


def _say_if_redefined(name: str, settings: Settings) -> None:
    """A fossil.toml in a parent folder, or in a fresh clone, could otherwise run anything as `radv`."""
    while name not in BACKENDS and name in settings.configurations:
        settings.expand([name])  # Refuses names that refer to each other.
        name = settings.configurations[name][0]
    if name in BACKENDS and name in settings.compilers:
        note(f"note: {name} is not the back end here, but the compiler that {settings.path} builds")
    elif name in BACKENDS and name in settings.configurations:
        words = shlex.join(settings.configurations[name])
        note(f"note: {name} is not the back end here: {settings.path} defines it as {words}")


def _take(words: list[str], option: str) -> tuple[list[str], str | None]:
    """The words without an option that concerns the build, and its last value."""
    values = [word.partition("=")[2] for word in words[1:] if word.startswith(f"{option}=")]
    rest = [word for word in words[1:] if not word.startswith(f"{option}=")]
    return [words[0], *rest], values[-1] if values else None


def _take_revision(words: list[str]) -> tuple[list[str], str | None]:
    words, revision = _take(words, "rev")
    if revision == "":
        raise UserError("rev= names no revision. Leave it out to use the working tree.")
    return words, revision


def _recipe_in_use(words: list[str], settings: Settings) -> Recipe | None:
    """That of a name which means the working tree of some repository."""
    if words[0] in settings.compilers:
        return settings.compilers[words[0]]
    if words[0] != "mesa":
        return None
    from fossil.revisions.mesa import is_checkout

    checkout = next(filter(is_checkout, (Path.cwd(), *Path.cwd().parents)), None)
    configuration = tuple(shlex.split(shipped_recipes()["mesa"]["configuration"]))
    return Recipe("mesa", checkout, (), (), (), configuration, is_mesa=True) if checkout else None


def _revisions(
    words: list[str], settings: Settings, targets: Sequence[str] | None, corpus: Paths, needed_by: str
) -> Revisions:
    recipe = _recipe_in_use(words, settings) or (_builtin_recipe() if words[0] == "builtin" else None)
    if recipe is None:
        known = f" {settings.path} has: {', '.join(settings.compilers)}." if settings.compilers else ""
        raise UserError(
            f"{needed_by} needs a compiler that can be built, and {words[0]!r} is none here.{known} "
            f"Use `mesa` inside a git checkout of Mesa, "
            f"or give a compiler a [compilers.NAME] table in {FILE_NAME}."
        )
    template = _template(recipe, words)
    if not _is_built(template):
        raise UserError(
            f"{shlex.join(words)!r} replaces the files that {recipe.name} builds, so {needed_by} would "
            "have no effect. Leave out that option."
        )
    builds = cache_folder() / "builds"
    if not recipe.is_mesa:
        sources = [_BUILTIN_PACKAGE] if words[0] == recipe.name == template[0] == "builtin" else []
        return Revisions(Builder(recipe, builds, note, sources), template)
    from fossil.revisions.mesa import MesaBuilder, drivers_to_build

    switches = []
    for switch, option in _BUILD_SWITCHES.items():
        template, value = _take(template, switch)
        if value not in (None, "on", "off"):
            raise UserError(f"{switch}={value}: write on or off")
        if value and recipe.setup:
            raise UserError(f"{recipe.name} has its own `setup`. Put {option} there in place of {switch}=.")
        switches += [switch] * (value == "on")
    if template[0] in ("mesa", "radv"):  # A slip is found before a long build.
        create(from_words([word for word in template if "{artifacts}" not in word]))
    drivers = drivers_to_build(recipe, targets or settings.targets, apis_in(corpus))
    return Revisions(MesaBuilder(recipe, builds, note, drivers, switches), template)


def _template(recipe: Recipe, words: list[str]) -> list[str]:
    own = list(recipe.configuration)
    if recipe.is_mesa and any(word.startswith(_DRIVER_OPTIONS) for word in words[1:]):
        own = [word for word in own if not word.startswith(_DRIVER_OPTIONS)]
    return override(own, words[1:])


def _is_built(template: list[str]) -> bool:
    return any("{artifacts}" in word for word in template)


def _builtin_recipe() -> Recipe:
    checkout = _checkout() or _checkout(_INSTALLED_COMPILER)
    if checkout is None:
        raise UserError("revisions of builtin need a git checkout of fossil-db. Run the command inside one.")
    return Recipe(
        name="builtin",
        repository=checkout,
        setup=(),
        # Python's nearest thing to a build: a revision that cannot be imported fails here, with a log.
        build=(f"PYTHONPATH=compiler {shlex.quote(sys.executable)} -c 'import fossil_compiler.pipeline'",),
        artifacts=("compiler",),
        configuration=("builtin", "source={artifacts}/compiler"),
    )


def _checkout(start: Path | None = None) -> Path | None:
    """The checkout of this project that holds `start`, or the current folder."""
    start = start or Path.cwd()
    for folder in (start, *start.parents):
        if (folder / ".git").exists() and (folder / _BUILTIN_PACKAGE / "__init__.py").is_file():
            return folder
    return None

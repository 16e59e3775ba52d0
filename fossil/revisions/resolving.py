"""From the words that a user typed to words that run: names expanded and revisions built."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import fossil_compiler
from fossil.backends import BACKENDS
from fossil.config.configuration import Configuration, from_words, split_words
from fossil.config.fossil_toml import FILE_NAME, Recipe, Settings, load_settings, override, substitute
from fossil.errors import UserError
from fossil.folders import cache_folder
from fossil.messages import note
from fossil.revisions.builds import Builder
from fossil.revisions.git import Commit

_BUILTIN_PACKAGE = "compiler/fossil_compiler"
_INSTALLED_COMPILER = Path(fossil_compiler.__file__).resolve().parent


@dataclass(frozen=True)
class Revisions:
    """A configuration whose compiler can be built at any commit."""

    builder: Builder
    template: list[str]

    def at_commit(self, commit: Commit) -> list[str]:
        return self._words(self.builder.artifacts(commit.tree, str(commit)))

    def at_working_tree(self) -> list[str]:
        return self._words(self.builder.artifacts(self.builder.working_tree(), "the working tree"))

    def _words(self, artifacts: Path) -> list[str]:
        return substitute(self.template, "{artifacts}", str(artifacts))


def build_configuration(text: str) -> Configuration:
    """What a user typed, with the names of fossil.toml expanded. A revision is built unless it has been."""
    words = split_words(text)
    from_words(words, text)  # A slip is found before a long build.
    return from_words(resolve(words, load_settings()), text)


def resolve(words: list[str], settings: Settings) -> list[str]:
    """Words that start with a back end, and have no `rev=`."""
    _say_if_redefined(words[0], settings)
    words, revision = _take_revision(settings.expand(words))
    if revision is not None:
        revisions = _revisions(words, settings, "rev=")
        return revisions.at_commit(revisions.builder.commit(revision))
    if words[0] in settings.compilers:
        template = _template(settings.compilers[words[0]], words)
        return _revisions(words, settings, words[0]).at_working_tree() if _is_built(template) else template
    if words[0] == "builtin" and not any(word.startswith("source=") for word in words):
        package = (checkout := _checkout()) and (checkout / _BUILTIN_PACKAGE).resolve()
        if package and package != _INSTALLED_COMPILER:
            note(f"builtin is the compiler of this checkout, {package}, and not the installed one")
            return [*words, f"source={package.parent}"]
    return words


def revisions_of(words: list[str], settings: Settings, command: str) -> Revisions:
    """For a `command` that takes its revisions from a range."""
    if _take_revision(words)[1] is not None:
        raise UserError(f"{command} takes its revisions from the range. Leave out rev=.")
    _say_if_redefined(words[0], settings)
    return _revisions(_take_revision(settings.expand(words))[0], settings, command)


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


def _take_revision(words: list[str]) -> tuple[list[str], str | None]:
    revisions = [word.removeprefix("rev=") for word in words[1:] if word.startswith("rev=")]
    if revisions and not revisions[-1]:
        raise UserError("rev= names no revision. Leave it out to use the working tree.")
    rest = [word for word in words[1:] if not word.startswith("rev=")]
    return [words[0], *rest], revisions[-1] if revisions else None


def _revisions(words: list[str], settings: Settings, needed_by: str) -> Revisions:
    if words[0] in settings.compilers:
        recipe = settings.compilers[words[0]]
    elif words[0] == "builtin":
        recipe = _builtin_recipe()
    else:
        known = f" {settings.path} has: {', '.join(settings.compilers)}." if settings.compilers else ""
        raise UserError(
            f"{needed_by} needs a compiler that can be built, and {words[0]!r} is none.{known} "
            f"Give one a [compilers.NAME] table in {FILE_NAME}, with its `repository` and a `recipe`."
        )
    template = _template(recipe, words)
    if not _is_built(template):
        raise UserError(
            f"{shlex.join(words)!r} replaces the files that {recipe.name} builds, so {needed_by} would "
            "have no effect. Leave out that option."
        )
    return Revisions(Builder(recipe, cache_folder() / "builds", note), template)


def _template(recipe: Recipe, words: list[str]) -> list[str]:
    return override(list(recipe.configuration), words[1:])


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
        artifacts=(_BUILTIN_PACKAGE,),
        configuration=("builtin", "source={artifacts}/compiler"),
    )


def _checkout(start: Path | None = None) -> Path | None:
    """The checkout of this project that holds `start`, or the current folder."""
    start = start or Path.cwd()
    for folder in (start, *start.parents):
        if (folder / ".git").exists() and (folder / _BUILTIN_PACKAGE / "__init__.py").is_file():
            return folder
    return None

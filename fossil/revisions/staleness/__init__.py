"""Whether a compiler in the user's build folder is older than its source.

We read the build system's files, and never run it. Even a dry run of ninja can write in the folder, and it
calls Mesa out of date for good, since git_sha1.h is made anew by every build.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fossil.folders import cache_folder
from fossil.revisions.staleness.graph import Graph, modified
from fossil.revisions.staleness.make import MakeGraph
from fossil.revisions.staleness.ninja import NinjaGraph


class StaleBuild(NamedTuple):
    folder: Path
    cause: str

    def __str__(self) -> str:
        return f"the build folder {self.folder} is out of date: {self.cause}"


def stale_build(files: Iterable[Path]) -> StaleBuild | None:
    """Only these files count, with what they are made from. Other targets need never have been built."""
    ours = (cache_folder() / "builds").resolve()
    kind_of = cache(_kind_of)
    by_folder = defaultdict(list)
    for file in {file.resolve() for file in files}:
        if not file.is_relative_to(ours):
            for folder in filter(kind_of, file.parents):
                by_folder[folder].append(str(file))
    for folder, own in sorted(by_folder.items()):
        kind = kind_of(folder)
        assert kind
        if cause := _cause(kind(folder), sorted(own), _has_source(folder)):
            return StaleBuild(folder, cause)
    return None


def _kind_of(folder: Path) -> type[Graph] | None:
    kinds: tuple[type[Graph], ...] = (NinjaGraph, MakeGraph)
    return next((kind for kind in kinds if os.access(folder / kind.sign, os.R_OK)), None)


def _has_source(folder: Path) -> bool:
    """A build folder that was brought here alone has not lost its files to an edit."""
    with suppress(OSError, ValueError, LookupError):
        info = json.loads((folder / "meson-info/meson-info.json").read_bytes())
        return os.path.isdir(info["directories"]["source"])
    with suppress(OSError):
        if home := re.search(
            rb"^CMAKE_HOME_DIRECTORY:\w+=(.*)", (folder / "CMakeCache.txt").read_bytes(), re.M
        ):
            return os.path.isdir(home[1])
    return True


def _cause(graph: Graph, files: list[str], has_source: bool) -> str | None:
    step_of, time_of = cache(graph.step), cache(modified)

    @cache
    def newest(path: str) -> tuple[int, str]:
        """An alias stands for its inputs."""
        step = step_of(path)
        if step and step.is_alias and step.inputs:
            return max(map(newest, step.inputs))
        return time_of(path) or 0, path

    def shown(path: str) -> str:
        return path.removeprefix(f"{graph.folder}/")

    built = [file for file in files if step_of(file)]
    pending = [graph.path(graph.manifest), *built] if built else []
    seen = set(pending)
    while pending:
        path = pending.pop()
        step = step_of(path)
        if step is None:
            if has_source and time_of(path) is None:
                return f"{shown(path)} is gone"
            continue
        if not step.is_alias:
            if step.made is None:
                return f"{shown(path)} has not been built"
            time, latest = max(map(newest, step.inputs), default=(0, ""))
            if time > step.made:
                return f"{shown(latest)} is newer than {shown(path)}"
            if step.has_new_command:
                return f"the command for {shown(path)} has changed"
        fresh = [each for each in step.inputs if each not in seen]
        seen.update(fresh)
        pending += fresh
    return None

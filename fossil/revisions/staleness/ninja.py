"""A folder that ninja builds: its manifest, its log of commands and its log of included files."""

import os
import re
import struct
from array import array
from collections import ChainMap
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fossil.revisions.staleness.command_hashes import BY_LOG_VERSION
from fossil.revisions.staleness.graph import Graph, Step, modified

_STATEMENT = re.compile(r"^([\w.-]+) *(.*)((?:\n +.*)*)", re.MULTILINE)
_BINDING = re.compile(r"^ +([\w.-]+) *= *(.*)", re.MULTILINE)
_HALVES = re.compile(r"((?:[^$:]+|\$.)*+):(.*)")
_WORD = re.compile(r"(?:[^$ ]+|\$.)+")
_ESCAPE = re.compile(r"\$(?:([ :$])|\{([\w.-]+)\}|([\w-]+))")
_PLAIN_FOR_A_SHELL = re.compile(r"[\w+./-]*", re.ASCII)
_DEPS_HEADER = b"# ninjadeps\n\4\0\0\0"
_IS_DEPS_RECORD = 1 << 31

_Scope = ChainMap[str, str]


class _Edge(NamedTuple):
    """Only split as far as its outputs: most edges are never asked for."""

    outputs: list[str]
    rest: str
    bindings: str
    scope: _Scope


class NinjaGraph(Graph):
    sign = manifest = "build.ninja"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._path = cache(self.path)
        self._rules: dict[str, dict[str, str]] = {}
        self._edges: dict[str, _Edge] = {}
        self._parse(self.manifest, scope := _Scope(), set())
        self._written = modified(folder / self.manifest) or 0
        logs = Path(scope.get("builddir", ""))
        heading, _, entries = os.fsdecode(self.read(logs / ".ninja_log")).partition("\n")
        self._hash = BY_LOG_VERSION.get(heading.removeprefix("# ninja log v"))
        self._logged = {
            self._path(output): (int(time), digest)
            for time, output, digest in re.findall(r"^\d+\t\d+\t(\d+)\t(.*)\t(\w+)\n", entries, re.MULTILINE)
        }
        self._names: list[str] = []
        self._included: dict[str, memoryview] = {}
        self._read_deps(memoryview(self.read(logs / ".ninja_deps")))

    def step(self, path: str) -> Step | None:
        if path not in self._edges:
            return None
        edge = self._edges[path]
        scope = edge.scope.new_child(
            {name: _expand(value, edge.scope.get) for name, value in _BINDING.findall(edge.bindings)}
        )
        # What stands after `||` or `|@` only orders the build.
        rule, *words = _words(re.split(r" \|[|@]", edge.rest)[0], scope)
        inputs = [self._path(word) for word in words if word != "|"]
        if rule == "phony":
            return Step(inputs, None, is_alias=True)
        lists = {"in": _explicit(words), "out": _explicit(edge.outputs)}

        def value(name: str, quote: Callable[[str], str] = _quoted) -> str:
            if (files := lists.get(name.removesuffix("_newline"))) is not None:
                return ("\n" if name == "in_newline" else " ").join(quote(os.path.normpath(f)) for f in files)
            if name not in scope.maps[0] and name in self._rules.get(rule, ()):
                return _expand(self._rules[rule][name], lambda inner: value(inner, quote))
            return scope.get(name, "")

        if value("deps"):
            included = self._included.get(self._path(edge.outputs[0]), b"")
            inputs += [self._names[at] for at in array("I", bytes(included)) if at < len(self._names)]
        elif depfile := value("depfile", str):
            inputs += [each for _, listed in self.rules_in(depfile) for each in listed]
        # The log has the time of a command that left its output alone.
        made, digest = self._logged.get(path, (modified(path), ""))
        if value("generator"):
            return Step(inputs, max(made or 0, modified(path) or 0))
        if not digest or not self._hash or (made or 0) > self._written:
            return Step(inputs, made)
        response = value("rspfile_content")
        command = value("command") + (f";rspfile={response}" if response else "")
        return Step(inputs, made, has_new_command=f"{self._hash(os.fsencode(command)):x}" != digest)

    def _parse(self, name: str, scope: _Scope, above: set[str]) -> None:
        text = re.sub(r"(\$\$)|\$\r?\n *", r"\1", os.fsdecode(self.read(name)))
        for keyword, rest, bindings in _STATEMENT.findall(text):
            if rest.startswith("="):
                scope[keyword] = _expand(rest[1:].lstrip(" "), scope.get)
            elif keyword == "rule":
                self._rules[rest.strip()] = dict(_BINDING.findall(bindings))
            elif keyword == "build" and (halves := _HALVES.match(rest)):
                edge = _Edge(_words(halves[1], scope), halves[2], bindings, scope)
                self._edges.update((self._path(output), edge) for output in edge.outputs)
            elif keyword in ("include", "subninja") and (other := _expand(rest, scope.get)) not in above:
                self._parse(other, scope if keyword == "include" else scope.new_child(), above | {other})

    def _read_deps(self, log: memoryview) -> None:
        """A record names a path, or lists by number the paths that an output has read."""
        at = len(_DEPS_HEADER) if log[: len(_DEPS_HEADER)] == _DEPS_HEADER else len(log)
        while at + 8 <= len(log):
            heading, output = struct.unpack_from("<II", log, at)
            size = heading & ~_IS_DEPS_RECORD
            record, at = log[at + 4 : at + 4 + size], at + 4 + size
            if at > len(log) or size % 4:
                return
            if not heading & _IS_DEPS_RECORD:
                self._names.append(self._path(os.fsdecode(bytes(record[:-4]).partition(b"\0")[0])))
            elif output < len(self._names):
                self._included[self._names[output]] = record[12:]


def _expand(text: str, lookup: Callable[[str], str | None]) -> str:
    if "$" not in text:
        return text
    return _ESCAPE.sub(lambda match: match[1] or lookup(match[2] or match[3]) or "", text)


def _words(text: str, scope: Mapping[str, str]) -> list[str]:
    return [_expand(word, scope.get) for word in _WORD.findall(text)]


def _explicit(words: list[str]) -> list[str]:
    return words[: words.index("|")] if "|" in words else words


def _quoted(path: str) -> str:
    return path if _PLAIN_FOR_A_SHELL.fullmatch(path) else "'" + path.replace("'", "'\\''") + "'"

"""The Makefiles that CMake writes."""

import os
import re
from collections import defaultdict
from pathlib import Path

from fossil.revisions.staleness.graph import Graph, Step, modified

_RULE_FILES = ("build.make", "depend.make", "**/*.d")


class MakeGraph(Graph):
    sign = "CMakeFiles/Makefile.cmake"
    manifest = "CMakeFiles/cmake.check_cache"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._inputs: dict[str, list[str]] = defaultdict(list)
        self._aliases: set[str] = set()
        for line in os.fsdecode(self.read("CMakeFiles/TargetDirectories.txt")).splitlines():
            for file in (file for pattern in _RULE_FILES for file in Path(line).glob(pattern)):
                for outputs, inputs in self.rules_in(file):
                    if outputs == [self.path(".PHONY")]:
                        self._aliases.update(inputs)
                    for output in outputs:
                        self._inputs[output] += inputs
        listed = re.search(
            r"set\(CMAKE_MAKEFILE_DEPENDS\n(.*?)\n  \)", os.fsdecode(self.read(self.sign)), re.S
        )
        described_by = re.findall(r'"(.*)"', listed[1] if listed else "")
        self._inputs[self.path(self.manifest)] = list(map(self.path, described_by))

    def step(self, path: str) -> Step | None:
        if path not in self._inputs:
            return None
        inputs, made = self._inputs[path], modified(path)
        if path in self._aliases:
            return Step(inputs, made, is_alias=True)
        if not any(each.endswith(("/flags.make", "/link.txt")) for each in inputs):
            # A generator may leave an unchanged file alone. Each build makes a folder in this one.
            made = max(made or 0, modified(self.folder / "CMakeFiles") or 0)
        return Step(inputs, made)

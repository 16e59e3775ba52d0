"""Everything that `depends=` reaches."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from fossil.backends.programs import find_program, parts_of_program
from fossil.errors import UserError


class Dependencies:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.files: dict[str, Path] = {}
        self.folders: list[Path] = []
        """Those in which a new file would be one more."""
        for pattern in patterns:
            for path in map(Path, _matches(pattern)):
                self.folders.append(path.parent)
                self._add(path)

    def _add(self, top: Path) -> None:
        """Links are followed, except back to a folder on the way to them."""
        pending: list[tuple[Path, frozenset[Path]]] = [(top, frozenset())]
        while pending:
            path, above = pending.pop()
            if path.is_file():
                self.files |= parts_of_program(path, str(path))
            elif path.is_dir() and (real := path.resolve()) not in above:
                self.folders.append(path)
                children = (child for child in sorted(path.iterdir()) if child.name != "__pycache__")
                pending += [(child, above | {real}) for child in children]


def _matches(pattern: str) -> list[str]:
    """A word can be a pattern, a file and a program on PATH at once, and then it stands for them all."""
    name = os.path.expanduser(pattern)
    names = sorted(glob.glob(name, recursive=True, include_hidden=True))
    names = [each for each in names if each == name or "__pycache__" not in Path(each).parts]
    names += [name] if os.path.exists(name) else []
    names += filter(None, [find_program(name, os.environ)])
    if not names:
        raise UserError(f"depends=: {pattern!r} is no file, folder or program")
    return names

"""Finding the same archive or folder in another run, and showing namesakes apart."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from fossil_reports.errors import ReportError
from fossil_reports.names.words import listing


def _parts(source: str) -> tuple[str, ...]:
    return PurePosixPath(source).parts or (".",)


def pair_sources(before: Iterable[str], after: Iterable[str]) -> dict[str, str]:
    """AFTER's name for each source of BEFORE that has one: the path with the longest common ending."""
    left = {source: _parts(source) for source in before}
    right = {source: _parts(source) for source in after}
    pairs = {source: source for source in left if source in right}
    for source in pairs:
        del left[source], right[source]
    for length in range(max(map(len, left.values()), default=0), 0, -1):
        candidates = _by_ending(right, length)
        for ending, old in _by_ending(left, length).items():
            new = candidates.get(ending)
            if not new:
                continue
            if len(old) > 1 or len(new) > 1:
                raise ReportError(
                    f"cannot tell which sources are the same: BEFORE has {listing(sorted(old))} and "
                    f"AFTER has {listing(sorted(new))}. Make both runs from the same corpus folder"
                )
            pairs[old[0]] = new[0]
            del left[old[0]], right[new[0]]
    return pairs


def _by_ending(paths: Mapping[str, tuple[str, ...]], length: int) -> dict[tuple[str, ...], list[str]]:
    groups = defaultdict(list)
    for source, parts in paths.items():
        if len(parts) >= length:
            groups[parts[-length:]].append(source)
    return groups


def shown_names(apps: Mapping[str, str]) -> dict[str, str]:
    """Each source's short name, with as much of its path as tells it from its namesakes."""
    namesakes = defaultdict(list)
    for source, app in apps.items():
        namesakes[app].append(source)
    shown: dict[str, str] = {}
    for app, sources in namesakes.items():
        shown |= {sources[0]: app} if len(sources) == 1 else _told_apart(app, sources)
    return shown


def _told_apart(app: str, sources: list[str]) -> dict[str, str]:
    paths = [_parts(source) for source in sources]
    for keep_hash in (False, True):
        for length in range(1, max(map(len, paths)) + 1):
            names = [
                str(PurePosixPath(*parts[-length:-1], parts[-1] if keep_hash else app)) for parts in paths
            ]
            if len(set(names)) == len(names):
                return dict(zip(sources, names, strict=True))
    return {source: source for source in sources}

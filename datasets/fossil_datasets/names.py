"""How files become the `source` and `app` of a row."""

import re

_PART = re.compile(r"(\.\d{1,9})?\.foz$", re.IGNORECASE)
_APPLICATION_HASH = re.compile(r"(?<=.)\.[0-9a-f]{16}$")
_IN_STEAM_CAPTURE = re.compile(r"(.+)/fozpipelinesv6/.*|((?:.*/)?fozpipelinesv\d+)/.*")


def source_name(archive: str) -> str:
    """`x/bloom.f93c6e96adcd7946.1.foz` is a part of the source `x/bloom.f93c6e96adcd7946`.

    All archives below Steam's `x/42/fozpipelinesv6` are parts of the source `x/42`.
    """
    if match := _IN_STEAM_CAPTURE.fullmatch(archive):
        return match[1] or match[2]
    return _PART.sub("", archive)


def is_numbered_part(archive: str) -> bool:
    part = _PART.search(archive)
    return bool(part and part[1])


def app_name(source: str) -> str:
    """People call the source `x/bloom.f93c6e96adcd7946` `bloom`."""
    return _APPLICATION_HASH.sub("", source.rpartition("/")[2])

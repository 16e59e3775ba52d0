"""`fossil-db doctor`."""

import shutil
import textwrap
from contextlib import closing
from importlib.util import find_spec

from fossil.errors import UserError

_PROGRAMS = {
    "glslangValidator": ("GLSL and HLSL sources in a corpus", "glslang-tools"),
    "git": ("rev=, series and bisect", "git"),
}


def doctor() -> None:
    """Say which back ends work here, and how to get the others."""
    from fossil.backends import BACKENDS, backend_class
    from fossil.folders import cache_folder

    for name in BACKENDS:
        backend = backend_class(name)
        try:
            _line(name, True, backend.summary, _start(name))
        except UserError as error:
            advice = "" if backend.how_to_get in str(error) else backend.how_to_get
            _line(name, False, backend.summary, str(error).removeprefix(f"{name!r}: "), advice)
    for program, (use, package) in _PROGRAMS.items():
        found = shutil.which(program)
        _line(program, bool(found), f"For {use}", found or f"Install it (Debian: {package}).")
    has_dask = find_spec("distributed") is not None
    _line("dask", has_dask, "For --scheduler", "" if has_dask else "Install it: pip install distributed")
    print(f"Cache: {cache_folder()}")


def _start(name: str) -> str:
    """Really load the compiler."""
    from fossil.backends import backend_class, create
    from fossil.config.configuration import from_words
    from fossil.running.sides import worker_spec
    from fossil.workers.pool import Worker

    backend = create(from_words([name, *backend_class(name).doctor_options], name))
    one_of_each_compiler = {each.compiler: each for each in backend.known_targets() if each.compiler}
    parts = [
        part for each in one_of_each_compiler.values() for part in backend.parts([each.name], [each.api])
    ]
    lines = []
    for part, target in parts or [(backend, backend.targets(())[0])]:
        with closing(Worker(worker_spec(part, target))) as worker:
            identity = worker.identity()
        lines.append(f"{identity.compiler} on {identity.device.strip()}" if identity.device else "")
    return "\n".join([*lines, *backend.missing_parts()])


def _line(name: str, works: bool, *details: str) -> None:
    text = textwrap.indent("\n".join(filter(None, details)), " " * 26)
    print(f"{name:<17}{'ok' if works else 'missing':<9}{text.lstrip()}")

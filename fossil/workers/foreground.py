"""One compilation on the user's terminal, where a debugger can stop it and nothing that it prints is lost."""

import pickle
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from fossil.backends.base import Compiler, Row
from fossil.backends.programs import show_programs
from fossil.errors import UserError
from fossil.system.children import Child, scratch_folder
from fossil.system.processes import describe_exit
from fossil_datasets import File, Pipeline

if TYPE_CHECKING:
    from fossil.workers.pool import WorkerSpec

_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[2:]; from fossil.workers.foreground import serve; serve(sys.argv[1])"
)


def compile_in_foreground(spec: "WorkerSpec", content: Pipeline | File, under: Sequence[str]) -> list[Row]:
    """Raises UserError if the process ends without an answer."""
    with scratch_folder() as folder:
        Path(folder, "request").write_bytes(
            pickle.dumps((spec.compiler, spec.target, dict(spec.options), content))
        )
        command = [*under, spec.python, "-S", "-c", _BOOTSTRAP, str(folder), *sys.path]
        with Child(command, env=spec.whole_environment(), start_new_session=False) as process:
            # Ctrl-C reaches the whole foreground, and a debugger takes it to mean "stop here".
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN) if under else None
            try:
                status = process.wait()
            finally:
                if handler is not None:
                    signal.signal(signal.SIGINT, handler)
        if not Path(folder, "reply").exists():
            raise UserError(
                f"{under[0] if under else 'the compiler'} ended with {describe_exit(status)}, and no result"
            )
        reply: list[Row] | UserError = pickle.loads(Path(folder, "reply").read_bytes())
    if isinstance(reply, UserError):
        raise reply
    return reply


def serve(folder: str) -> None:
    compiler_class, target, options, content = pickle.loads(Path(folder, "request").read_bytes())
    reply: list[Row] | UserError
    try:
        compiler: Compiler[Any] = resolve_name(compiler_class)(target, options)
        compiler.describe()
        show_programs()
        reply = compiler.compile(content)
    except UserError as error:
        reply = error
    Path(folder, "reply").write_bytes(pickle.dumps(reply))

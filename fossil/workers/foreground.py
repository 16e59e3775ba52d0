"""One compilation on the user's terminal, where a debugger can stop it and nothing that it prints is lost."""

import pickle
import signal
from collections.abc import Sequence
from contextlib import suppress

from fossil.backends.base import Row
from fossil.errors import UserError
from fossil.system.children import Child, scratch_folder
from fossil.system.processes import describe_exit
from fossil.workers.pool import WorkerSpec
from fossil.workers.tasks import CompileAloud
from fossil.workers.worker import Failure, Reply, Request
from fossil_datasets import File, Pipeline


def compile_in_foreground(spec: WorkerSpec, content: Pipeline | File, under: Sequence[str]) -> list[Row]:
    """Raises UserError if the process ends without an answer."""
    with scratch_folder() as folder:
        # Files in place of pipes, so that a debugger can run the program again.
        requests, replies = folder / "requests", folder / "replies"
        requests.write_bytes(pickle.dumps(spec.greeting) + pickle.dumps([Request(CompileAloud(), content)]))
        command = [*under, *spec.command(requests, replies)]
        with Child(command, env=spec.whole_environment(), start_new_session=False) as process:
            # Ctrl-C reaches the whole foreground, and a debugger takes it to mean "stop here".
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN) if under else None
            try:
                status = process.wait()
            finally:
                if handler is not None:
                    signal.signal(signal.SIGINT, handler)
        with suppress(FileNotFoundError, EOFError), replies.open("rb") as reader:
            if isinstance(hello := pickle.load(reader), UserError):
                raise hello
            answers: list[Reply[list[Row]]] | None = pickle.load(reader)
            if answers is None:
                raise UserError(f"the compiler of {spec.label} changed meanwhile; run again")
            return [result.row] if isinstance(result := answers[0].result, Failure) else result
    raise UserError(
        f"{under[0] if under else 'the compiler'} ended with {describe_exit(status)}, and no result"
    )

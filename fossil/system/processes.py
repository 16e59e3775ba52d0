"""Other processes, seen from outside."""

import signal


def describe_exit(status: int) -> str:
    """For a `returncode`."""
    if status >= 0:
        return f"exit status {status}"
    names = {number.value: number.name for number in signal.Signals}
    name = names.get(-status, f"signal {-status}")
    return f"{name} (out of memory?)" if -status == signal.SIGKILL else name

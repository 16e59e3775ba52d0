"""What a cached result depends on, besides the pipeline. A stale hit is the worst fault we can have."""

import hashlib
import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fossil.cache.file_memos import remembered
from fossil.errors import UserError

# What differs between two terminals, logins or jobs, and credentials. Every other variable counts.
_HARMLESS = re.compile(
    # Shells, terminals and desktops
    r"_|PWD|OLDPWD|SHLVL|HOME|HOSTNAME|USER|LOGNAME|MAIL|TMPDIR|PS1|COLUMNS|LINES|TERM|TERM_.*|COLORTERM"
    r"|NO_COLOR|LS_COLORS|DISPLAY|WAYLAND_DISPLAY|WINDOWID|XAUTHORITY|STY|TMUX|TMUX_PANE|MAKEFLAGS|MAKELEVEL"
    r"|MFLAGS|MAKE_TERM.*|XDG_(SESSION_.*|RUNTIME_DIR|CACHE_HOME)|FOSSIL_DB_CACHE(_LIMIT)?|SESSION_MANAGER"
    r"|DESKTOP_STARTUP_ID|GPG_TTY|WT_SESSION"
    r"|(SSH|SUDO|DBUS|GIT|GNOME_TERMINAL|KONSOLE|KITTY|ALACRITTY|WEZTERM|ZELLIJ|VSCODE|JPY|PYTEST)_.*"
    # systemd
    r"|INVOCATION_ID|JOURNAL_STREAM|MANAGERPID(FDID)?|MAINPID|NOTIFY_SOCKET"
    r"|(SYSTEMD|MEMORY_PRESSURE|WATCHDOG|LISTEN|TRIGGER|MONITOR)_.*"
    # CI and batch systems
    r"|CI|(CI|GITLAB|FF|GITHUB|ACTIONS|RUNNER|BUILDKITE|CIRCLE|JENKINS|HUDSON|KUBERNETES|SLURM|PBS|DASK)_.*"
    r"|BUILD_(ID|NUMBER|TAG|URL|DISPLAY_NAME)|RUN_.*_URL|JOB_(NAME|BASE_NAME|URL)|EXECUTOR_NUMBER|NODE_NAME"
    # Credentials
    r"|(.*_)?(TOKEN|SECRET|(API|ACCESS|SECRET|PRIVATE)_KEY|JWT|JWT_FILE|CREDENTIALS)|.*PASS(WORD|WD|PHRASE)"
    r"|(?i:(https?|ftp|all|no)_proxy)"
)


def is_harmless(variable: str) -> bool:
    return _HARMLESS.fullmatch(variable) is not None


@dataclass(frozen=True)
class Identity:
    """The compiler that a worker has really loaded."""

    compiler: str
    device: str
    target: str
    digests: Mapping[str, str]
    """Of each file, by label, and of our own code."""
    files: Sequence[Path] = field(default=(), compare=False)
    own_files: Sequence[Path] = field(default=(), compare=False)
    """Those of `files` that are the compiler itself, and not the system's libraries or interpreters."""

    def difference(self, other: "Identity") -> str | None:
        """In words; None if the two are one compiler."""
        if (self.compiler, self.device) != (other.compiler, other.device):
            return f"{other.compiler} on {other.device} instead of {self.compiler} on {self.device}"
        labels = sorted({label for label, _ in self.digests.items() ^ other.digests.items()})
        return f"another {', '.join(labels[:5])}{' and more' if labels[5:] else ''}" if labels else None


def digest_of(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


def digest_files(files: Mapping[str, Path], loaded_since_ns: int) -> dict[str, str]:
    digests = {label: file_digest(path) for label, path in files.items()}
    for path in files.values():
        if loaded_since_ns < path.stat().st_ctime_ns <= time.time_ns():
            raise UserError(f"{path} changed while it was being loaded; let the build finish, then run again")
    return digests


def file_digest(path: Path) -> str:
    return remembered([path], "digest", "sha256", lambda: _hash(path))


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]

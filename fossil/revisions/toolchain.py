"""What a build takes from the user's shell. Two revisions must be built with the same."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fossil.cache.identity import file_digest, is_harmless

# Those that make, Meson, CMake, Cargo, pkg-config and the compilers read.
_VARIABLES = re.compile(
    r"((CC|CXX|C|CPP|OBJC|RUSTC)(_LD)?|AR|AS|LD|NM|RANLIB|STRIP|OBJCOPY|(C|CXX|CPP|LD|AS|AR|RUST)FLAGS"
    r"|PKG_CONFIG(_PATH|_LIBDIR|_SYSROOT_DIR)?)(_FOR_BUILD)?"
    r"|LIBS|LDLIBS|CPATH|C_INCLUDE_PATH|CPLUS_INCLUDE_PATH|LIBRARY_PATH|COMPILER_PATH|GCC_EXEC_PREFIX|LD_RUN_PATH"
    r"|CCC_OVERRIDE_OPTIONS|NIX_(CFLAGS_\w+|LDFLAGS)|LLVM_(CONFIG|DIR|ROOT)|LIBCLANG_PATH|BINDGEN_EXTRA_CLANG_ARGS"
    r"|RUSTUP_TOOLCHAIN|RUSTC_WRAPPER|CARGO_(PROFILE_\w+|\w+_RUSTFLAGS|BUILD_TARGET)"
    r"|CMAKE_(BUILD_TYPE|GENERATOR|TOOLCHAIN_FILE|\w+_PATH|\w+_LAUNCHER)"
)
_DEFAULT_TOOLS = ("cc", "c++", "ld", "rustc", "llvm-config")
_TOOL = re.compile(r"(?:[\w./+-]*[/-])?(?:gcc|g\+\+|clang|clang\+\+|cc|c\+\+|rustc|llvm-config)(?:-[\d.]+)?")
_SCRIPT_BYTES = 1 << 20


def toolchain(commands: Sequence[str], root: Path) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The variables and the compilers' digests. What the commands and their scripts name counts too."""
    text = "\n".join(commands)
    for word in _words(text):
        with suppress(OSError):
            if (root / word).is_file() and (root / word).stat().st_size <= _SCRIPT_BYTES:
                text += f"\n{(root / word).read_text(errors='replace')}"
    named = {name for name in re.findall(r"\$[{(]?(\w+)", text) if not is_harmless(name)}
    variables = {
        name: value
        for name, value in sorted(os.environ.items())
        if name in named or _VARIABLES.fullmatch(name)
    }
    tools = {*_DEFAULT_TOOLS, *filter(_TOOL.fullmatch, _words(text))}
    tools.update(word for name in variables if _VARIABLES.fullmatch(name) for word in _words(variables[name]))
    return variables, {tool: found for tool in sorted(tools) if (found := _digests(tool))}


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[\w./+-]+", text)))


def _digests(tool: str) -> list[str]:
    """Of each program with that name on PATH, since the first may be ccache's stand-in for the second."""
    found = []
    for folder in os.get_exec_path():
        with suppress(OSError):
            if (path := Path(folder, tool)).is_file():
                found.append(file_digest(path))
    return list(dict.fromkeys(found))

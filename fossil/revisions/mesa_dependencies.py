"""From the output of a Mesa build that failed to what the user can do about it."""

import re

_MESON_ERROR = re.compile(r"^.*?ERROR: (?:Problem encountered: )?(.*)", re.MULTILINE)
_NO_PROGRAM = re.compile(r"^sh: (?:\S+ )?(?:\d+: )?(\w+: (?:command )?not found)", re.MULTILINE)
_COMPILER_ERROR = re.compile(r"^(?:\.\./)?(.*: (?:fatal )?error: .*)", re.MULTILINE)
_PYTHON_MODULES = (
    "python3-mako python3-yaml python3-packaging; in a virtual environment, pip install mako pyyaml packaging"
)
_LLVM = "llvm-dev libclang-dev libclang-cpp-dev libllvmspirvlib-N-dev libclc-N-dev, for one version N"
# The first pattern that an error matches gives Debian's packages.
_PACKAGES = {
    r"meson version|requires meson|^meson:": "meson, from backports if need be, or pip install meson",
    r"\bninja\b": "ninja-build",
    r"unknown compiler.*rustc|\brust\b": "rustc",
    r"unknown compiler": "g++",
    r"pkg-?config (?:binary|for machine)": "pkg-config",
    r"mako|yaml|packaging|^python": _PYTHON_MODULES,
    r"pycparser": "python3-pycparser",
    r"\bply\b": "python3-ply",
    r"libdrm": "libdrm-dev, from backports if need be",
    r"glslang": "glslang-tools",
    r"spirv-tools": "spirv-tools, and spirv-tools-dev where there is one",
    r"llvm|libclc|clang": _LLVM,
    r"cbindgen": "cbindgen",
    r"bindgen": "bindgen",
    r"bison|yacc": "bison",
    r"\bflex\b": "flex",
    r"expat": "libexpat1-dev",
    r"zlib": "zlib1g-dev",
    r"libelf": "libelf-dev",
}
_ABOUT_A_DEPENDENCY = re.compile(
    r"not found|required|requires|unknown compiler|version|could not detect|disabled", re.IGNORECASE
)


def cure_for(output: str) -> str | None:
    """The build's own complaint, and what to install if that is about a dependency."""
    if found := _NO_PROGRAM.search(output) or _MESON_ERROR.search(output):
        complaint = found[1].strip().rstrip(".")
        if download := re.match(r"could not get (\S+)", complaint):
            return f"Meson cannot download {download[1]}. Offline, put it in $MESON_PACKAGE_CACHE_DIR"
        if not _ABOUT_A_DEPENDENCY.search(complaint):
            return complaint
        packages = (
            names for pattern, names in _PACKAGES.items() if re.search(pattern, complaint, re.IGNORECASE)
        )
        return f"{complaint}. Install it (Debian: {next(packages, 'apt-get build-dep mesa')})"
    found = _COMPILER_ERROR.search(output)
    return found[1] if found else None

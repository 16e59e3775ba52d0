"""The compilers that can be run. Each is imported only when it is used."""

from pkgutil import resolve_name

from fossil.backends.base import Backend
from fossil.config.configuration import Configuration
from fossil.errors import UserError

BACKENDS = {
    "builtin": "fossil.backends.builtin.backend:Builtin",
    "mesa": "fossil.backends.mesa.backend:Mesa",
    "radv": "fossil.backends.mesa.backend:Radv",
    "vulkan": "fossil.backends.vulkan.backend:Vulkan",
    "llc": "fossil.backends.llc.backend:Llc",
    "command": "fossil.backends.command.backend:Command",
}


def backend_class(name: str) -> type[Backend]:
    if name not in BACKENDS:
        raise UserError(f"unknown back end {name!r}; use {', '.join(BACKENDS)} or a name from fossil.toml")
    found: type[Backend] = resolve_name(BACKENDS[name])
    return found


def create(configuration: Configuration) -> Backend:
    return backend_class(configuration.backend)(configuration)

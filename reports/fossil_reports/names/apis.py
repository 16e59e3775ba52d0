"""The two kinds of result in a Mesa commit message, which never share totals."""

from enum import Enum
from typing import NamedTuple


class Api(Enum):
    VULKAN = "vulkan"
    """With every compiler that is no OpenGL driver."""
    OPENGL = "opengl"

    @property
    def title(self) -> str:
        return "OpenGL" if self is Api.OPENGL else "Vulkan"

    @property
    def tool(self) -> str:
        """What heads a block."""
        return "shader-db" if self is Api.OPENGL else "fossil-db"

    @property
    def noun(self) -> str:
        return "OpenGL program" if self is Api.OPENGL else "Vulkan pipeline"

    def lacking(self, target: str) -> str:
        """The message in the rows of what a target has no driver for."""
        return f"no {self.title} driver for {target}"


class Part(NamedTuple):
    """The rows of a run that one driver made."""

    target: str
    api: Api = Api.VULKAN

    @property
    def is_our_opengl(self) -> bool:
        """An imported log names no target."""
        return self.api is Api.OPENGL and bool(self.target)

    @property
    def name(self) -> str:
        """Tells it from the target's other part."""
        return f"{self.target} OpenGL" if self.is_our_opengl else self.target

    @property
    def tool(self) -> str:
        return (self.api if self.target else Api.VULKAN).tool

"""How RADV launches ACO's code: all that the checker knows of Mesa. See docs/compiler/radv.md."""

from fossil_check.drivers.radv.releases import Release
from fossil_check.drivers.radv.state import Executable, LayoutBinding, State, listed_texts
from fossil_check.drivers.radv.verifier import PipelineCheck, RadvCode

__all__ = ["Executable", "LayoutBinding", "PipelineCheck", "RadvCode", "Release", "State", "listed_texts"]

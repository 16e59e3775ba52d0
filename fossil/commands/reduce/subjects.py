"""What is shrunk: a pipeline's SPIR-V modules with its state kept, or one file."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from fossil.commands.reduce import reducers
from fossil.errors import UserError
from fossil.folders import write_file
from fossil_datasets import CorpusError, File, Pipeline, Stage, Tag
from fossil_datasets.loose.reflection import STAGES, reflect
from fossil_datasets.loose.synthesis import pipeline_for
from fossil_datasets.pack import write_archive
from fossil_spirv import reader
from fossil_spirv.errors import CompileError

_FEEDING = ("vs", "tcs", "tes", "gs", "mesh")
_LLVM_SUFFIXES = (".ll", ".llir", ".bc")


@dataclass
class Part(ABC):
    """One module of the content, with the means to shrink it."""

    name: str
    code: bytes
    """As it was at the start."""
    unit: ClassVar[str]

    @abstractmethod
    def read(self, content: Pipeline | File) -> bytes: ...

    @abstractmethod
    def put(self, content: Pipeline | File, code: bytes) -> Pipeline | File:
        """Raises CorpusError if the code does not fit the rest."""

    @abstractmethod
    def size(self, code: bytes) -> int: ...

    @abstractmethod
    def reduce(self, best: Callable[[], bytes], test: reducers.Test) -> None: ...

    def is_valid(self, code: bytes) -> bool:
        """Beyond what the reducer checks. It is asked only of candidates that keep the fault."""
        return True


class _Spirv(Part):
    unit = "SPIR-V instructions"

    def size(self, code: bytes) -> int:
        return sum(1 for _ in reader.instructions(reader.words_of(code)))

    def reduce(self, best: Callable[[], bytes], test: reducers.Test) -> None:
        reducers.reduce_spirv(best, test)

    def is_valid(self, code: bytes) -> bool:
        """A module that was never valid for Vulkan, or is newer than spirv-val, cannot be held to it."""
        return not self._was_valid or reducers.is_valid_spirv(code)

    @cached_property
    def _was_valid(self) -> bool:
        return reducers.is_valid_spirv(self.code)


@dataclass
class _StageModule(_Spirv):
    """In its captured pipeline."""

    stage: Stage

    def __post_init__(self) -> None:
        self._key = Tag.MODULE, self.stage.info["module"]
        self._outputs = self._output_slots(self.code)

    def read(self, content: Pipeline | File) -> bytes:
        assert isinstance(content, Pipeline)
        return content.dependencies[self._key].spirv

    def put(self, content: Pipeline | File, code: bytes) -> Pipeline | File:
        assert isinstance(content, Pipeline)
        if self._output_slots(code) != self._outputs:
            raise CorpusError("the next stage may read an output that is gone")
        record = content.dependencies[self._key]
        info = {name: value for name, value in record.info.items() if not name.startswith("varint")}
        module = replace(record, info=info | {"codeSize": len(code)}, spirv=code)
        return replace(content, dependencies=content.dependencies | {self._key: module})

    def _output_slots(self, code: bytes) -> set[tuple[int, int, int]] | None:
        if self.name not in _FEEDING:
            return None
        try:
            module = reader.read(code)
            shader = reflect(
                module, module.entry_points[_entry_index(code, self.stage)], self.stage.specialization
            )
            return {slot[:3] for variable in shader.outputs for slot in variable.slots()}
        except (CompileError, CorpusError):
            return None


@dataclass
class _LooseModule(_Spirv):
    """In the pipeline that it will get as a .spv file."""

    stage: Stage

    def read(self, content: Pipeline | File) -> bytes:
        assert isinstance(content, Pipeline)
        return next(stage.spirv for stage in content.stages() if stage.reported)

    def put(self, content: Pipeline | File, code: bytes) -> Pipeline | File:
        return pipeline_for(code, _entry_index(code, self.stage))


def _entry_index(code: bytes, stage: Stage) -> int:
    entries = [(entry.name, STAGES.get(entry.model)) for entry in reader.entry_points(code)]
    if (stage.entry_point, stage.name) not in entries:
        raise CorpusError("the entry point is gone")
    return entries.index((stage.entry_point, stage.name))


class _WholeFile(Part):
    def read(self, content: Pipeline | File) -> bytes:
        assert isinstance(content, File)
        return content.data

    def put(self, content: Pipeline | File, code: bytes) -> Pipeline | File:
        assert isinstance(content, File)
        return replace(content, data=code)


class _SpirvFile(_WholeFile, _Spirv):
    pass


@dataclass
class _LlvmFile(_WholeFile):
    program: str
    suffix: str
    unit = "bytes of LLVM IR"

    def size(self, code: bytes) -> int:
        return len(code)

    def reduce(self, best: Callable[[], bytes], test: reducers.Test) -> None:
        reducers.reduce_llvm(self.program, self.suffix, best, test)


def parts_of(content: Pipeline | File, row_stage: str, output: Path, llc: str | None) -> list[Part]:
    """The modules behind a row: two for `vs_gs`, and all for a pipeline that fails as a whole."""
    suffix = content.path.suffix.lower() if isinstance(content, File) else None
    endings = (suffix,) if suffix else (".foz", ".spv")
    if suffix not in (None, ".spv", *_LLVM_SUFFIXES):
        raise UserError(f"reduce shrinks SPIR-V and LLVM IR, and this shader is a {suffix or 'plain'} file")
    if output.suffix.lower() not in endings:
        raise UserError(f"-o {output}: for this shader, end the name in {' or '.join(endings)}")
    if isinstance(content, File) and suffix in _LLVM_SUFFIXES:
        # An older llvm-reduce cannot read a newer llc's IR.
        beside = [str(Path(os.path.realpath(llc)).with_name("llvm-reduce"))] if llc else []
        return [
            _LlvmFile(
                content.path.name,
                content.data,
                reducers.require_program([*beside, "llvm-reduce"], "llvm"),
                suffix,
            )
        ]
    for program in ("spirv-reduce", "spirv-opt", "spirv-val"):
        reducers.require_program([program], "spirv-tools")
    if isinstance(content, File):
        return [_SpirvFile(content.path.name, content.data)]
    stages = [stage for stage in content.stages() if stage.reported]
    stages = [stage for stage in stages if stage.name in re.split("[_#]", row_stage)] or stages
    if output.suffix.lower() == ".foz":
        return [
            _StageModule(stage.name, stage.spirv, stage)
            for stage in {each.info["module"]: each for each in stages}.values()
        ]
    if len(stages) > 1:
        raise UserError("this needs several stages, and a .spv file holds one. End the name in .foz")
    return [_LooseModule(stages[0].name, stages[0].spirv, stages[0])]


def write(content: Pipeline | File, parts: list[Part], output: Path) -> None:
    if isinstance(content, Pipeline) and output.suffix.lower() == ".foz":
        write_archive(output, [content])
    else:
        write_file(output, parts[0].read(content))

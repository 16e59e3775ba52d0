"""The shaders in loose files, as items."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fossil_datasets.errors import CorpusError
from fossil_datasets.item import Broken, FileOrigin, Item, Origin, content_digest, read_file
from fossil_datasets.loose import glslang, spirv_as
from fossil_datasets.loose.reflection import STAGES, kind_of
from fossil_datasets.loose.rules import SourceOptions, SourceRule, options_for
from fossil_datasets.loose.synthesis import pipeline_for
from fossil_datasets.pipeline import GRAPHICS_FORM, Pipeline
from fossil_datasets.walk import Found, Omissions, goes_with_shaders, loose_names, some_of
from fossil_spirv import reader
from fossil_spirv.errors import CompileError

SPIRV_SUFFIXES = frozenset({".spv", ".spirv", spirv_as.SUFFIX})
SUFFIXES = SPIRV_SUFFIXES | glslang.SUFFIXES


@dataclass(frozen=True, slots=True)
class LooseShader:
    spirv: FileOrigin | bytes
    entry_index: int
    stage: str

    def load(self) -> Pipeline:
        spirv = self.spirv if isinstance(self.spirv, bytes) else self.spirv.load().data
        return pipeline_for(spirv, self.entry_index)

    def stage_names(self) -> list[str]:
        return [self.stage]


class _OnlyIncluded(CorpusError):
    """A source without a stage, which is most likely a header."""


class _WithoutStage(_OnlyIncluded):
    """One that has an entry point, and so may be a shader that goes unmeasured."""


class _Shader(NamedTuple):
    """The fields of an item that follow from a file's content."""

    entry: str
    """What tells it from the file's other shaders; empty if there are none."""
    kind: str
    size: int
    digest: str
    origin: Origin


def is_shader(file: Found, rules: Sequence[SourceRule]) -> bool:
    if file.suffix in SUFFIXES:
        return True
    options = options_for(file.path, rules)
    return bool(options.stage or options.language) and not goes_with_shaders(file.path)


def loose_items(
    root: Path, files: list[Found], rules: Sequence[SourceRule], omitted: Omissions
) -> list[Item]:
    program = glslang.find_glslang()
    sources = [file for file in files if file.suffix not in SPIRV_SUFFIXES]
    if sources and not program:
        omitted.pass_over(sources, CorpusError(f"{some_of(sources)}: {glslang.MISSING}"))
    items = []
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        compiled = {
            file: pool.submit(_source_shaders, file.path, root, options_for(file.path, rules), program)
            for file in sources
            if program
        }
        for file in files:
            try:
                if file.suffix in SPIRV_SUFFIXES:
                    shaders = _spirv_shaders(file.path)
                else:
                    shaders = compiled[file].result() if file in compiled else []
            except _OnlyIncluded as error:
                folders = (folder for rule in rules for folder in rule.options.include)
                if file.named or not any(map(file.path.resolve().is_relative_to, folders)):
                    omitted.pass_over([file], error, unreadable=isinstance(error, _WithoutStage))
                continue
            except CorpusError as error:
                omitted.pass_over([file], error)
                continue
            source, app, name = loose_names(root, file.path)
            for entry, kind, size, digest, origin in shaders:
                item = Item(source, app, f"{name}:{entry}" if entry else name, kind, size, digest, origin)
                if isinstance(item.origin, Broken):
                    omitted.warn(item.origin.message)
                items.append(item)
    finally:
        pool.shutdown(cancel_futures=True)
    return items


def _spirv_shaders(path: Path) -> list[_Shader]:
    is_text = path.suffix.lower() == spirv_as.SUFFIX
    spirv = spirv_as.assemble(path) if is_text else read_file(path)
    try:
        return _shaders(spirv, spirv if is_text else FileOrigin(path, content_digest(spirv)))
    except CompileError as error:
        raise CorpusError(f"{path} is not a SPIR-V shader: {error}") from None


def _source_shaders(path: Path, root: Path, options: SourceOptions, program: str) -> list[_Shader]:
    """Sources are compiled while indexing, so that the digest covers options, includes and glslang."""
    source = read_file(path)
    if not source.strip():
        raise CorpusError(f"{path} is empty")
    entries = glslang.entries(path, source, options)
    if not entries:
        raise (_WithoutStage if glslang.has_main(source) else _OnlyIncluded)(
            f"{path} names no stage; unless it is only included, give it a name like NAME.frag{path.suffix}, "
            'or say stage = "frag" under [[shaders]] in fossil.toml'
        )
    if options.entry and options.entry != "main" and not entries[0].is_hlsl:
        raise CorpusError(f"{path} is GLSL, whose entry point is always main; entry is for HLSL")
    shaders = []
    for entry in entries:
        try:
            spirv = glslang.compile_source(program, path, entry, [*glslang.arguments(options), f"-I{root}"])
            shader = _shaders(spirv, spirv)[0]
        except (CorpusError, CompileError) as error:
            kind = kind_of("cs" if entry.stage == "comp" else entry.stage)
            shader = _Shader("", kind, 0, content_digest(ascii(error).encode()), Broken(str(error)))
        shaders.append(shader._replace(entry=entry.function if len(entries) > 1 else ""))
    return shaders


def _shaders(spirv: bytes, origin: FileOrigin | bytes) -> list[_Shader]:
    entries = reader.entry_points(spirv)
    if not entries:
        raise CompileError("it has no entry point")
    names_differ = len({entry.name for entry in entries}) == len(entries)
    content = origin.digest if isinstance(origin, FileOrigin) else content_digest(spirv)
    shaders = []
    for index, entry in enumerate(entries):
        stage = STAGES.get(entry.model, entry.model)
        name = "" if len(entries) == 1 else entry.name if names_differ else f"{entry.name}.{stage}"
        pipeline = f" {GRAPHICS_FORM}" * (kind_of(stage) == "graphics")
        digest = content_digest(f"{content} entry {index}{pipeline}".encode())
        shaders.append(_Shader(name, kind_of(stage), len(spirv), digest, LooseShader(origin, index, stage)))
    return shaders

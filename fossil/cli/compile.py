"""`fossil-db compile`."""

import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from fossil.errors import UserError
from fossil.folders import write_file

if TYPE_CHECKING:
    from fossil_compiler.interface import CompiledShader
    from fossil_spirv.pipeline import Shader

_IR_TEXT = re.compile(rb"(\xef\xbb\xbf)?(\s|;.*\n)*shader\s")  # its first statement, after any comments


class Emit(StrEnum):
    asm = "asm"
    bin = "bin"
    ir = "ir"
    mir = "mir"
    stats = "stats"


def compile_shader(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A SPIR-V module, or IR as --emit ir prints it.")
    ],
    target: Annotated[
        str | None,
        typer.Option(
            metavar="GPU",
            help="fiji, vega10, navi10, navi21 or navi31, or a gfx name. Default: the IR's, or navi10.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="An option of `builtin`, as in mad16=off. Repeatable."
        ),
    ] = None,
    emit: Annotated[
        Emit, typer.Option(help="Assembly, machine code, the final IR, the final machine IR, or statistics.")
    ] = Emit.asm,
    entry: Annotated[
        str | None,
        typer.Option(metavar="NAME[:STAGE]", help="The entry point, if the module has several."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Instead of standard output.")
    ] = None,
) -> None:
    """Compile one shader with the built-in compiler, unlinked and without pipeline state."""
    from fossil.backends.base import DEFAULT_TARGET
    from fossil.backends.builtin.backend import SOURCE
    from fossil.backends.builtin.compiler import BuiltinCompiler, failure_message
    from fossil_compiler.pipeline import compile_text
    from fossil_datasets.item import read_file
    from fossil_datasets.loose import glslang
    from fossil_spirv.errors import CompileError, Unsupported
    from fossil_spirv.pipeline import Pipeline

    options = _options(settings or [])
    if SOURCE in options:
        raise UserError(f"{SOURCE}= works only in a configuration; `compile` uses the installed compiler")
    compiler = BuiltinCompiler(target or DEFAULT_TARGET, options)
    if output is None and emit is Emit.bin and sys.stdout.isatty():
        raise UserError("machine code is not for a terminal; pass -o FILE or pipe it")
    if output is not None and output.exists() and file.exists() and output.samefile(file):
        raise UserError(f"-o {output} would overwrite the input")
    if file.suffix == ".foz":
        raise UserError(f"{file} is an archive; `fossil-db corpus extract` writes its modules as .spv files")
    if file.suffix in glslang.SUFFIXES:
        raise UserError(f"{file} is source code; `glslangValidator -V` turns it into the SPIR-V that we take")
    try:
        content, listings = read_file(file), emit not in (Emit.bin, Emit.stats)
        if _IR_TEXT.match(content):
            text = content.decode("utf-8-sig", "replace")
            compiled = compile_text(text, compiler.gpu if target else None, compiler.switches, listings)
        else:
            [compiled] = compiler.compile_shaders(Pipeline((_shader(content, entry),)), listings)
    except CompileError as error:
        kind = "unsupported: " if isinstance(error, Unsupported) else ""
        raise UserError(f"{file}: {kind}{failure_message(error)}") from None
    result = _emitted(compiled, emit)
    if output is None or output == Path("-"):
        sys.stdout.buffer.write(result)
    else:
        write_file(output, result)


def _options(settings: list[str]) -> dict[str, str]:
    options: dict[str, str] = {}
    for setting in settings:
        name, separator, value = setting.partition("=")
        if not separator:
            raise UserError(f"--set {setting}: write KEY=VALUE, as in --set mad16=off")
        if options.setdefault(name, value) != value:
            raise UserError(f"--set gives {name} two values, {options[name]} and {value}")
    return options


def _shader(spirv: bytes, wanted: str | None) -> "Shader":
    from fossil_spirv.errors import InvalidSpirv, Unsupported
    from fossil_spirv.pipeline import Shader, Stage
    from fossil_spirv.reader import entry_points

    entries = {f"{each.name}:{each.stage}": each for each in entry_points(spirv)}
    if not entries:
        raise InvalidSpirv("the module has no entry point")
    chosen = [each for label, each in entries.items() if wanted in (None, label, each.name)]
    if len(chosen) != 1:
        problem = "the module has several entry points" if chosen else f"there is no entry point {wanted!r}"
        raise UserError(f"{problem}; pass --entry with one of {', '.join(entries)}")
    [entry] = chosen
    if entry.stage not in ("vs", "fs", "cs"):
        raise Unsupported(f"the {entry.model} stage")
    return Shader(spirv, cast(Stage, entry.stage), entry.name)


def _emitted(compiled: "CompiledShader", emit: Emit) -> bytes:
    from fossil_reports.names.statistics import ORDER_2020, in_order

    if emit is Emit.bin:
        return compiled.code
    if emit is Emit.stats:
        lines = [f"{name}: {compiled.statistics[name]}" for name in in_order(compiled.statistics, ORDER_2020)]
        return "\n".join([*lines, f"Hash: {compiled.code_hash}\n"]).encode()
    return (compiled.listings[emit].rstrip("\n") + "\n").encode()

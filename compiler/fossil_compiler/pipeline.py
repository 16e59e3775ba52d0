"""The whole compiler, as three tables of passes and the loop that runs them."""

from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Any

from fossil_compiler import opt
from fossil_compiler.abi.link import link, lower_interface
from fossil_compiler.backend import final
from fossil_compiler.backend.allocate import allocate_registers
from fossil_compiler.backend.combine import combine
from fossil_compiler.backend.copies import lower_copies
from fossil_compiler.backend.dead_code import remove_dead_instructions
from fossil_compiler.backend.isolate import isolate_groups, isolate_phis
from fossil_compiler.backend.jumps import tidy_branches
from fossil_compiler.backend.legalize import legalize
from fossil_compiler.backend.narrow_samples import narrow_samples
from fossil_compiler.backend.packed import pack_halves
from fossil_compiler.backend.schedule import schedule
from fossil_compiler.backend.statistics import statistics
from fossil_compiler.interface import CompiledShader, Pipeline, Shader
from fossil_compiler.ir.nodes import Function
from fossil_compiler.ir.text import format_function
from fossil_compiler.ir.validate import validate
from fossil_compiler.isa.assembly import format_assembly
from fossil_compiler.isa.encode import encode
from fossil_compiler.isa.targets import Target
from fossil_compiler.isel.select import select_instructions
from fossil_compiler.mir.model import Program
from fossil_compiler.mir.text import format_program
from fossil_compiler.mir.validate import validate_program
from fossil_compiler.options import Options
from fossil_compiler.spirv import translate

Pass = tuple[str, Callable[..., None], str | None]
"""A name, the function, and the switch without which it is skipped."""

# On temporaries. Operands are free until `legalize`, so that combining need not undo any move.
MACHINE_PASSES: tuple[Pass, ...] = (
    ("dead_instructions", remove_dead_instructions, None),
    ("combine", combine, None),  # each of its rules has a switch
    ("narrow_samples", narrow_samples, "d16"),
    ("packed", pack_halves, "packed"),
    ("legalize", legalize, None),
    ("isolate_phis", isolate_phis, None),
    ("isolate_groups", isolate_groups, None),  # before scheduling, or their moves would break the clauses
    ("schedule", schedule, None),  # it measures the demand for registers even when switched off
    ("allocate", allocate_registers, None),
)

# On registers. Only now is it known which copies remain, and so which arms are empty.
PHYSICAL_PASSES: tuple[Pass, ...] = (
    ("copies", lower_copies, None),
    ("jumps", tidy_branches, None),
    *final.PASSES,
)


class _Compilation:
    """One shader on its way through the passes."""

    def __init__(self, shader: Shader, function: Function, options: Options, listings: bool) -> None:
        self.shader = shader
        self.function = function
        self.options = options
        self.listings: dict[str, str] | None = {} if listings else None
        self.after("translate", function, validate)

    def after(self, name: str, subject: Function | Program, check: Callable[[Any], None] | None) -> None:
        if self.options.validate and check:
            check(subject)
        if self.listings is not None:
            self.listings[name] = (
                format_function(subject) if isinstance(subject, Function) else format_program(subject)
            )

    def run(self, passes: Iterable[Pass], check: Callable[[Any], None] | None, *arguments: Any) -> None:
        for name, function, switch in passes:
            if switch is None or getattr(self.options, switch):
                function(*arguments)
                self.after(name, arguments[0], check)

    def finish(self, pipeline: Pipeline, target: Target) -> CompiledShader:
        function, options = self.function, self.options
        self.run([("interface", lower_interface, None)], validate, function, pipeline, target, options)
        self.run(opt.LATE_PASSES, validate, function, options)
        self.after("ir", function, None)
        program = Program(
            target, options, function.launch, function.float16, function.float32, function.fp16_overflow_clamp
        )
        select_instructions(function, program)
        self.after("select", program, validate_program)
        self.run(MACHINE_PASSES, validate_program, program)
        if options.validate:
            from fossil_compiler.check.allocation import check_allocation

            check_allocation(program)
        self.run(PHYSICAL_PASSES, None, program)
        self.after("mir", program, None)
        code = encode(program)
        if self.listings is not None:
            self.listings["asm"] = format_assembly(program)
        # The entry mode and the constant data change what the same bytes compute.
        digest = blake2b(
            code + bytes([program.launch.float_mode]) + program.launch.constant_data, digest_size=8
        )
        figures = statistics(program, code)
        return CompiledShader(
            self.shader, target.name, code, program.launch, figures, digest.hexdigest(), self.listings or {}
        )


def _compile(
    compilations: list[_Compilation], pipeline: Pipeline, target: Target, options: Options
) -> list[CompiledShader]:
    for each in compilations:
        each.run(opt.PASSES, validate, each.function, options)
    link([each.function for each in compilations], pipeline, options)
    return [each.finish(pipeline, target) for each in compilations]


def compile_pipeline(
    pipeline: Pipeline, target: Target, options: Options, listings: bool = False
) -> list[CompiledShader]:
    compilations = [
        _Compilation(shader, translate(shader, target, options), options, listings)
        for shader in pipeline.shaders
    ]
    return _compile(compilations, pipeline, target, options)


def compile_function(
    function: Function, target: Target, options: Options, listings: bool = False
) -> CompiledShader:
    """Compile IR, as parsed from its text form, without any pipeline state."""
    function.target = target
    shader = Shader(b"", function.stage)
    return _compile(
        [_Compilation(shader, function, options, listings)], Pipeline((shader,)), target, options
    )[0]

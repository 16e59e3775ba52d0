"""The whole compiler, as one table of passes and the loop that runs it."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from hashlib import blake2b
from typing import NamedTuple

from fossil_compiler.abi.interpolation import lift_interpolation
from fossil_compiler.abi.link import link, lower_interfaces
from fossil_compiler.abi.waves import choose_wave_size
from fossil_compiler.backend.combine import combine
from fossil_compiler.backend.combine.narrow_samples import narrow_samples
from fossil_compiler.backend.combine.packed import pack_halves
from fossil_compiler.backend.dead_code import remove_dead_instructions
from fossil_compiler.backend.final.alu_delays import insert_alu_delays
from fossil_compiler.backend.final.branch_offsets import fit_branch_offsets
from fossil_compiler.backend.final.clauses import mark_clauses
from fossil_compiler.backend.final.copies import lower_copies
from fossil_compiler.backend.final.dual_issue import pair_for_dual_issue
from fossil_compiler.backend.final.fp_mode import insert_fp_mode
from fossil_compiler.backend.final.hazards import insert_hazard_cures
from fossil_compiler.backend.final.jumps import tidy_branches
from fossil_compiler.backend.final.shorten import shorten
from fossil_compiler.backend.final.statistics import statistics
from fossil_compiler.backend.final.waits import insert_waits
from fossil_compiler.backend.final.whole_wave import expand_whole_wave
from fossil_compiler.backend.legalize import legalize
from fossil_compiler.backend.regalloc.allocate import allocate_registers
from fossil_compiler.backend.regalloc.checker import check_allocation
from fossil_compiler.backend.regalloc.isolate import isolate_groups, isolate_phis
from fossil_compiler.backend.schedule import schedule
from fossil_compiler.emit.assembly import format_assembly
from fossil_compiler.emit.encode import encode
from fossil_compiler.errors import InternalError
from fossil_compiler.front.translation import translate
from fossil_compiler.interface import CompiledShader
from fossil_compiler.ir.nodes import Function
from fossil_compiler.ir.text import InvalidText, format_function, parse_function
from fossil_compiler.ir.validate import validate
from fossil_compiler.isa.targets import Target
from fossil_compiler.isel.select import select_instructions
from fossil_compiler.mir.model import Program
from fossil_compiler.mir.text import format_program
from fossil_compiler.mir.validate import validate_program
from fossil_compiler.opt.arrays import lower_arrays
from fossil_compiler.opt.division import lower_division
from fossil_compiler.opt.hoist_common import hoist_common
from fossil_compiler.opt.if_convert import if_convert
from fossil_compiler.opt.late import apply_late_rules
from fossil_compiler.opt.licm import hoist_invariants
from fossil_compiler.opt.mediump import lower_mediump
from fossil_compiler.opt.merge_stores import merge_stores
from fossil_compiler.opt.park import park_values
from fossil_compiler.opt.sink import sink
from fossil_compiler.opt.unroll import unroll
from fossil_compiler.opt.wide import lower_wide
from fossil_compiler.options import Options
from fossil_spirv.pipeline import Pipeline, Shader


class Level(Enum):
    """What a pass works on, which decides its arguments and the validator that follows it."""

    IR = auto()  # (function, options)
    PIPELINE = auto()  # (every stage's function, pipeline, options)
    SELECTION = auto()  # (function, program)
    TEMPORARIES = auto()  # (program)
    ALLOCATION = auto()  # (program)
    REGISTERS = auto()  # (program)


class Pass(NamedTuple):
    name: str
    run: Callable[..., None]
    level: Level
    switch: str | None = None  # without it, the pass is skipped


PASSES = (
    Pass("unroll", unroll, Level.IR, switch="unroll"),
    Pass("arrays", lower_arrays, Level.IR),
    Pass("hoist_common", hoist_common, Level.IR, switch="cse"),
    Pass("if_convert", if_convert, Level.IR, switch="if_convert"),
    Pass("division", lower_division, Level.IR),
    # The stages meet, and their inputs and outputs become arguments, loads and exports.
    Pass("link", link, Level.PIPELINE),
    Pass("interface", lower_interfaces, Level.PIPELINE),
    Pass("mediump", lower_mediump, Level.IR, switch="mediump"),  # now that it sees which exports take halves
    Pass("late_rules", apply_late_rules, Level.IR),
    Pass("wide", lower_wide, Level.IR),
    Pass("licm", hoist_invariants, Level.IR, switch="licm"),
    Pass("merge_stores", merge_stores, Level.IR, switch="merge_stores"),
    Pass("sink", sink, Level.IR, switch="schedule"),
    Pass("interpolation", lift_interpolation, Level.IR),
    Pass("park", park_values, Level.IR),
    # Operands are free until `legalize`, so that combining need not undo any move.
    Pass("select", select_instructions, Level.SELECTION),
    Pass("dead_instructions", remove_dead_instructions, Level.TEMPORARIES),
    Pass("combine", combine, Level.TEMPORARIES),  # each of its rules has a switch
    Pass("narrow_samples", narrow_samples, Level.TEMPORARIES, switch="d16"),
    Pass("packed", pack_halves, Level.TEMPORARIES, switch="packed"),
    Pass("legalize", legalize, Level.TEMPORARIES),
    Pass("isolate_phis", isolate_phis, Level.TEMPORARIES),
    Pass("isolate_groups", isolate_groups, Level.TEMPORARIES),  # now, or their moves would break clauses
    Pass("schedule", schedule, Level.TEMPORARIES),  # measures the demand for registers even when off
    Pass("allocate", allocate_registers, Level.ALLOCATION),
    # Only now is it known which copies remain, and so which arms are empty.
    Pass("copies", lower_copies, Level.REGISTERS),
    Pass("whole_wave", expand_whole_wave, Level.REGISTERS),
    Pass("jumps", tidy_branches, Level.REGISTERS),
    Pass("shorten", shorten, Level.REGISTERS),
    Pass("fp_mode", insert_fp_mode, Level.REGISTERS),  # its switch chooses how it places mode changes
    Pass("dual_issue", pair_for_dual_issue, Level.REGISTERS, switch="vopd"),
    Pass("waits", insert_waits, Level.REGISTERS),
    Pass("hazards", insert_hazard_cures, Level.REGISTERS),  # the waits serve as wait states and cures
    Pass("clauses", mark_clauses, Level.REGISTERS, switch="clauses"),
    Pass("alu_delays", insert_alu_delays, Level.REGISTERS, switch="delay_alu"),
    Pass("branch_offsets", fit_branch_offsets, Level.REGISTERS),  # it needs every instruction's size
)
IR_PASSES = tuple(each for each in PASSES if each.level is Level.IR)
_BACK_END = PASSES[[each.level for each in PASSES].index(Level.SELECTION) :]


class _Compilation:
    """One shader on its way through the passes."""

    def __init__(self, shader: Shader, function: Function, options: Options, listings: bool) -> None:
        self.shader = shader
        self.function = function
        self.options = options
        self.program = Program(
            function.target,
            options,
            function.launch,
            function.float16,
            function.float32,
            function.fp16_overflow_clamp,
        )
        self.listings: dict[str, str] | None = {} if listings else None
        self.after("translate", Level.IR)

    def run(self, step: Pass) -> None:
        if step.level is Level.IR:
            step.run(self.function, self.options)
        elif step.level is Level.SELECTION:
            self.list("ir", Level.IR)
            step.run(self.function, self.program)
        else:
            step.run(self.program)

    def after(self, name: str, level: Level) -> None:
        if self.options.validate:
            self.validate(level)
        self.list(name, level)

    def validate(self, level: Level) -> None:
        if level in (Level.IR, Level.PIPELINE):
            validate(self.function)
        elif level is not Level.REGISTERS:
            validate_program(self.program)
        if level is Level.ALLOCATION:
            check_allocation(self.program)

    def list(self, name: str, level: Level) -> None:
        if self.listings is not None:
            is_ir = level in (Level.IR, Level.PIPELINE)
            self.listings[name] = format_function(self.function) if is_ir else format_program(self.program)

    def finish(self) -> CompiledShader:
        program, launch = self.program, self.program.launch
        self.list("mir", Level.REGISTERS)
        code = encode(program)
        if self.listings is not None:
            self.listings["asm"] = format_assembly(program)
        # The entry mode, the constant data and the wave size change what the same bytes compute.
        state = bytes([launch.float_mode]) + launch.constant_data + b"wave32" * (launch.wave_size == 32)
        digest = blake2b(code + state, digest_size=8).hexdigest()
        figures = statistics(program, code)
        for (
            block
        ) in program.blocks:  # their edges are cycles, through which the collector would find the rest
            block.instrs = block.phis = block.exits = []
        return CompiledShader(
            self.shader, program.target.name, code, launch, figures, digest, self.listings or {}
        )


def _compile(
    compilations: list[_Compilation], passes: Sequence[Pass], pipeline: Pipeline, options: Options
) -> list[CompiledShader]:
    for step in passes:
        if step.switch is None or getattr(options, step.switch):
            if step.level is Level.PIPELINE:
                step.run([each.function for each in compilations], pipeline, options)
            for each in compilations:
                if step.level is not Level.PIPELINE:
                    each.run(step)
                each.after(step.name, step.level)
    return [each.finish() for each in compilations]


def compile_pipeline(
    pipeline: Pipeline, target: Target, options: Options, listings: bool = False
) -> list[CompiledShader]:
    compilations = [
        _Compilation(shader, translate(shader, target, options), options, listings)
        for shader in pipeline.shaders
    ]
    return _compile(compilations, PASSES, pipeline, options)


def compile_function(
    function: Function, target: Target, options: Options, listings: bool = False
) -> CompiledShader:
    """Compile IR, as parsed from its text form, without any pipeline state.

    IR whose interface is lowered, as in the listing `ir`, goes straight to instruction selection.
    """
    function.target = target
    choose_wave_size(function, options, options.wave or function.launch.wave_size)
    shader = Shader(b"", function.stage)
    compilations = [_Compilation(shader, function, options, listings)]
    return _compile(compilations, _BACK_END if function.lowered else PASSES, Pipeline((shader,)), options)[0]


def compile_text(
    text: str, target: Target | None, options: Options, listings: bool = False
) -> CompiledShader:
    """Compile IR that a person may have edited. Without `target`, the one that the text names."""
    function = parse_function(text)
    if function.lowered and target not in (None, function.target):
        raise InvalidText(f"this IR is lowered for {function.target.name}, and fits no other target")
    try:
        validate(function)
        return compile_function(function, target or function.target, options, listings)
    except (InternalError, AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        # Only the parser knows lines, and it cannot tell whether an attribute suits its opcode.
        raise InvalidText(f"the IR is not well formed: {error}") from error

"""The switches of the optional passes."""

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Options:
    algebraic: bool = True
    regroup: bool = True
    cse: bool = True
    unroll: bool = True
    if_convert: bool = True
    licm: bool = True
    link: bool = True
    merge_loads: bool = True
    merge_stores: bool = True
    modifiers: bool = True
    mad32: bool = True
    schedule: bool = True
    interleave: bool = True
    coalesce: bool = True
    mad16: bool = True
    legacy_mul: bool = True
    mad_mix: bool = True
    mediump: bool = True
    mediump_cost: bool = True
    f2fmp: bool = True
    fp_mode: bool = True
    d16: bool = True
    packed: bool = True
    ngg: bool = True
    clauses: bool = True
    vopd: bool = True
    delay_alu: bool = True

    validate: bool = False  # run the validators after every pass, and the allocation checker
    wave: int | None = None  # 32 or 64 lanes; without it, the target's choice for the shader
    max_vgprs: int = 256
    max_sgprs: int = 102


SWITCHES = tuple(option.name for option in fields(Options) if option.default is True)

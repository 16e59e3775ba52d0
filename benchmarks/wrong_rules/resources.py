"""Wrong rules about images, atomics, subgroups and the ids of invocations."""

from fossil_spirv.reader import Instruction

from .module import instruction
from .rewriting import Rule, Site, Value

BIAS, LOD = 1, 2  # in a mask of image operands


def _has(at: Site, operand: int) -> bool:
    return at.definition.operands[2:3] == (operand,)


def _loads(at: Site, *builtins: str) -> bool:
    variable = at[0][0] if at[0].name.endswith("AccessChain") else at[0]
    return at.module.builtin(variable.id) in builtins


def _load_and_store(at: Site) -> Value:
    old = at.emit("Load", at.definition.type, at[0].id)
    new = old + at[3]
    at.emitted.append(instruction("Store", 0, 0, at[0].id, new.id))
    return old


def _without_image_operands(at: Site) -> list[Instruction]:
    return [at.definition._replace(operands=at.definition.operands[:2])]


RULES = [
    Rule("lod-as-zero", "level 1 differs from level 0", "ImageSampleExplicitLod ImageFetch",
         lambda at: at.with_operand(3, at[3].like(0)),
         lambda at: _has(at, LOD) and at[3].constant != 0, bits=None),
    Rule("lod-truncated", "a LOD of 0.75 blends two levels", "ImageSampleExplicitLod",
         lambda at: at.with_operand(3, at[3].op("Trunc")),
         lambda at: _has(at, LOD) and at[3].varies, bits=None),
    Rule("lod-bias-dropped", "a bias of 1 chooses the next level", "ImageSampleImplicitLod",
         _without_image_operands, lambda at: _has(at, BIAS) and at[3].constant != 0, bits=None),
    Rule("coordinates-in-half-precision", "0.9 is off by over a texel of 16384", "ImageSampleImplicitLod",
         lambda at: at.with_operand(1, at[1].op("QuantizeToF16")),
         lambda at: at[1].shape.bits == 32, bits=None),
    Rule("texel-coordinates-of-10-bits", "texel 1024 is not texel 0", "ImageFetch ImageRead ImageWrite",
         lambda at: at.with_operand(1, at[1] & 1023),
         lambda at: at[1].varies and at[1].shape.bits == 32, bits=None),
    Rule("atomic-add-as-load-and-store", "two invocations add to one word", "AtomicIAdd",
         _load_and_store, lambda at: at[0].name != "ImageTexelPointer", bits=None),
    Rule("atomic-add-returns-new-value", "the first to add 1 to 0 gets 0", "AtomicIAdd",
         lambda at: at.again() + at[3], bits=None),
    Rule("shuffle-within-16-lanes", "lane 0 reads lane 16",
         "GroupNonUniformShuffle GroupNonUniformShuffleXor",
         lambda at: at.with_operand(2, at[2] & 15)),
    Rule("workgroup-id-of-8-bits", "workgroup 256 is not workgroup 0", "Load",
         lambda at: at.again() & 0xFF, lambda at: _loads(at, "WorkgroupId"), bits=None),
    Rule("global-id-of-16-bits", "invocation 65536 is not invocation 0", "Load",
         lambda at: at.again() & 0xFFFF, lambda at: _loads(at, "GlobalInvocationId"), bits=None),
    Rule("vertex-index-of-16-bits", "vertex or instance 65536 is not number 0", "Load",
         lambda at: at.again() & 0xFFFF, lambda at: _loads(at, "VertexIndex", "InstanceIndex"), bits=None),
]  # fmt: skip

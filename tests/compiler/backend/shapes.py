"""The final code of a few lines of GLSL, which is also run against its SPIR-V."""

from collections import Counter

from fossil_check.drivers.builtin.verifier import verify_pipeline
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.options import Options
from fossil_compiler.pipeline import compile_pipeline
from fossil_spirv.pipeline import Pipeline


class Code:
    def __init__(self, compiled):
        self.launch, self.code = compiled.launch, compiled.code
        self.assembly = compiled.listings["asm"]
        self.statistics = compiled.statistics
        self.lines = [line.strip() for line in self.assembly.splitlines() if line.startswith(" ")]
        self.names = [line.split()[0].removesuffix("_e32").removesuffix("_e64") for line in self.lines]
        self.count = Counter(self.names)

    def starting(self, *prefixes):
        return [name for name in self.names if name.startswith(prefixes)]


def codes(pipeline, gpu="gfx900", **options):
    compiled = compile_pipeline(pipeline, TARGETS[gpu], Options(validate=True, **options), listings=True)
    verdicts = verify_pipeline(pipeline, compiled)
    assert [(each.status, each.message) for each in verdicts] == [("matched", "")] * len(compiled)
    return [Code(each) for each in compiled]


def code(shader, gpu="gfx900", **options):
    return codes(Pipeline((shader,)), gpu, **options)[0]

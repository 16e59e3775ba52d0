"""How the built-in compiler's CPU time and memory grow when a shader is ten times as long. Needs glslang."""

import argparse
import gc
import statistics
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import NamedTuple

from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.options import Options
from fossil_compiler.pipeline import compile_pipeline
from fossil_spirv.pipeline import Pipeline, Shader

HEAD = """#version 450
layout(binding = 0) uniform Parameters { vec4 p[1024]; };
layout(binding = 1) uniform sampler2D image;
layout(location = 0) in vec4 start;
layout(location = 1) flat in int choice;
layout(location = 0) out vec4 color;
void main() {
    vec4 v = start;
"""


class Shape(NamedTuple):
    """`step` and `closing_step` are each repeated, with `i` counting and `j` its place in `p`."""

    repeats: int
    step: str
    closing_step: str = ""
    around: str = "{steps}"


KEEP = "if (start.x > {i}.0) NAME = textureLod(image, start.xy * {i}.5, 0.0).x;"
CASE = "v = v * p[{j}] + {i}.5;"
SWITCH = "switch (choice) {{\n{steps}\ndefault: v = v.wzyx;\n}}"
SHAPES = {
    "arithmetic": Shape(60, "v = fract(v.yzwx * p[{j}] + v * v.wxyz);"),
    "textures": Shape(60, "v = v * 0.75 + texture(image, v.xy + p[{j}].zw);"),
    "branches": Shape(
        60, "if (v.x > p[{j}].x) v = textureLod(image, v.zw, 0.0) * v; else v = v.yzwx * p[{j}];"
    ),
    "loops": Shape(
        60, "for (int k = 0; k < int(p[{j}].w); k++) {{ v = v.yzwx * 0.5 + p[k]; if (v.x > 4.0) break; }}"
    ),
    "live values": Shape(500, "float a{i} = 0.0; " + KEEP.replace("NAME", "a{i}"), "v.x = v.x * v.y + a{i};"),
    "live elements": Shape(
        500,
        "a[{i}] = 0.0; " + KEEP.replace("NAME", "a[{i}]"),
        "v.x = v.x * v.y + a[{i}];",
        "float a[{count}];\n{steps}",
    ),
    "cases": Shape(500, f"case 7 * {{i}}: {CASE} break;", around=SWITCH),
    "cases that fall through": Shape(500, f"case {{i}}: {CASE}", around=SWITCH),
}


def shader(shape: Shape, count: int) -> Shader:
    steps = [step.format(i=i, j=i % 1024) for step in (shape.step, shape.closing_step) for i in range(count)]
    body = shape.around.format(steps="\n".join(steps), count=count)
    with tempfile.TemporaryDirectory() as folder:
        source, binary = Path(folder, "long.frag"), Path(folder, "long.spv")
        source.write_text(f"{HEAD}{body}\ncolor = v;\n}}\n")
        subprocess.run(["glslangValidator", "-V", source, "-o", binary], check=True, capture_output=True)
        return Shader(binary.read_bytes(), "fs")


def measure(subject: Shader, repeats: int) -> tuple[float, int]:
    """The mean CPU time of a compilation, and the instruction count."""
    gc.collect()
    started = time.process_time()
    for _ in range(repeats):
        [result] = compile_pipeline(Pipeline((subject,)), TARGETS["gfx1010"], Options())
    return (time.process_time() - started) / repeats, result.statistics["Instrs"]


def peak_memory(subject: Shader) -> int:
    tracemalloc.start()
    measure(subject, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    gc.disable()  # as in a worker
    print("| Shader | Steps | Instructions | Time | Memory |\n|---|---|---|---|---|")
    for name in arguments.shapes:
        shape = SHAPES[name]
        short, long = shader(shape, shape.repeats), shader(shape, 10 * shape.repeats)
        ratios = []
        # A shared machine's speed drifts, so both sizes run in turn and for about as long.
        for _ in range(arguments.rounds):
            (short_time, few), (long_time, many) = measure(short, 10), measure(long, 1)
            ratios.append(long_time / short_time)
        sizes = f"{shape.repeats:,} to {10 * shape.repeats:,} | {few:,} to {many:,}"
        memory = peak_memory(long) / peak_memory(short)
        print(
            f"| {name} | {sizes} | {statistics.median(ratios):.1f} times | {memory:.1f} times |", flush=True
        )


if __name__ == "__main__":
    main()

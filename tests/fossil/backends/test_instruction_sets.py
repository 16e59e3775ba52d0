"""A module that imports a set that the compiler lacks is `unsupported`, by the set's name."""

import subprocess

import pytest

import fossil
from tests.support import needs

MODULE = """
    OpCapability Shader
    %set = OpExtInstImport "{}"
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main"
    OpExecutionMode %main LocalSize 1 1 1
    %file = OpString "a.hlsl"
    %void = OpTypeVoid
    %float = OpTypeFloat 32
    %one = OpConstant %float 1
    %signature = OpTypeFunction %void
    {}
    %main = OpFunction %void None %signature
    %entry = OpLabel
    {}
    OpReturn
    OpFunctionEnd
"""
MEDIAN = "SPV_AMD_shader_trinary_minmax"
USES = {
    MEDIAN: ("", "%x = OpExtInst %float %set FMid3AMD %one %one %one"),
    "OpenCL.DebugInfo.100": ("%x = OpExtInst %void %set DebugSource %file", ""),
    "OpenCL.std": ("%x = OpExtInst %float %set sqrt %one", ""),
}


@pytest.mark.parametrize(
    ("configuration", "target", "taken"),
    [
        (needs.radv, "navi21", MEDIAN),
        (needs.mesa26, "navi31", MEDIAN),
        *((needs.mesa26, target, None) for target in ("dg2", "a750", "ga102", "g13g")),
        (lambda: "builtin", "navi21", "OpenCL.DebugInfo.100"),
    ],
)
def test_the_set_is_named(tmp_path, configuration, target, taken):
    for name, uses in USES.items():
        command = [
            needs.program("spirv-as"),
            "--target-env",
            "vulkan1.0",
            "-",
            "-o",
            f"{tmp_path}/{name}.spv",
        ]
        subprocess.run(command, input=MODULE.format(name, *uses).encode(), check=True)
    rows = fossil.run(configuration(), tmp_path, target, jobs=1)
    assert len(rows) == len(USES)
    for row in rows.itertuples():
        name = row.pipeline.removesuffix(".spv")
        assert row.outcome == ("ok" if name == taken else "unsupported")
        assert name == taken or f"the instruction set {name}" in row.message

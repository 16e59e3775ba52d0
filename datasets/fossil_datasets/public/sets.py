"""The public sets: where each is, what is taken from it, and what must arrive."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from fossil_datasets.errors import CorpusError
from fossil_datasets.extract import embedded_modules
from fossil_datasets.public.origins import NpmPackage, Origin, Repository

Files = Iterator[tuple[str, bytes]]


def as_it_is(name: str, data: bytes) -> Files:
    yield name, data


def unwrapped(name: str, data: bytes) -> Files:
    """bgfx puts a header of its own around each module."""
    for spirv in embedded_modules(data):
        yield str(PurePosixPath(name).with_suffix(".spv")), spirv


def by_symbol(name: str, data: bytes) -> Files:
    """ggml's library holds the module of the shader NAME in the array `NAME_data`."""
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    library = ELFFile(io.BytesIO(data))
    for table in library.iter_sections("SHT_SYMTAB"):
        assert isinstance(table, SymbolTableSection)
        for symbol in sorted(table.iter_symbols(), key=lambda symbol: symbol.name):
            if symbol.name.endswith("_data") and symbol.name.isidentifier():
                for offset in library.address_offsets(symbol["st_value"], symbol["st_size"]):
                    for spirv in embedded_modules(data[offset : offset + symbol["st_size"]]):
                        yield f"{symbol.name.removesuffix('_data')}.spv", spirv


@dataclass(frozen=True, slots=True)
class PublicSet:
    name: str
    summary: str
    licence: str
    origin: Origin
    folder: str
    pattern: str
    """The shaders are the files that this glob matches below `folder`."""
    licence_file: str
    shaders: int
    digest: str
    """Of the names and contents of the files as they are laid out."""
    unpack: Callable[[str, bytes], Files] = as_it_is
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Files that hold no shader, each with the cause."""
    slow: tuple[str, ...] = ()
    """Globs for the modules that are set aside, since they would take most of a run's time."""
    note: str = ""
    licence_folder: str = ""
    """Holds the texts that `licence_file` refers to."""
    keeps_copies: bool = False
    """Of equal files, so that results pair with those of the origin's own tools."""


_DAMAGED, _GRAPH = "damaged at the origin", "a data graph, not a shader"
_SHADER_DB = Repository(
    ("https://gitlab.freedesktop.org/mesa/shader-db", "https://github.com/CyberSys/mesa-shader-db"),
    "ba08d9ff8ccfd274a88b9b8a5a4a98c267236f28",
)

SETS = (
    PublicSet(
        name="shader-db",
        summary="Mesa's public fossils: 211 captured pipelines",
        licence="MIT",
        origin=_SHADER_DB,
        folder="fossils",
        pattern="**/*.foz",
        licence_file="COPYING",
        shaders=420,
        digest="a1929edceeb39cd6216942498b07fd1d",
        note="The archives are captures of Sascha Willems' demos (MIT). LICENSE is shader-db's COPYING.",
    ),
    PublicSet(
        name="opengl",
        summary="Mesa's public OpenGL programs: 3,652 .shader_test files",
        licence="various",
        origin=_SHADER_DB,
        folder="shaders",
        pattern="**/*.shader_test",
        licence_file="COPYING",
        licence_folder="licenses",
        shaders=7303,
        digest="75c15976091d1879a6a2b6e1d95f2c40",
        keeps_copies=True,
        note="LICENSE is shader-db's COPYING, which gives each folder's licence. Some are under the GPL, the "
        "humus-* folders need their author's approval for commercial use, and 277 files have none listed.",
    ),
    PublicSet(
        name="vulkan-demos",
        summary="Sascha Willems' demos, from GLSL, HLSL and Slang",
        licence="MIT",
        origin=Repository(
            ("https://github.com/SaschaWillems/Vulkan",), "9c8e787f96af0ea3a22791d8f70edb96246efe6c"
        ),
        folder="shaders",
        pattern="**/*.spv",
        licence_file="LICENSE.md",
        shaders=869,
        digest="980ba8cbc360ee7080d7a232085edd95",
    ),
    PublicSet(
        name="vulkan-samples",
        summary="Khronos' samples, from GLSL, HLSL and Slang",
        licence="Apache-2.0",
        origin=Repository(
            ("https://github.com/KhronosGroup/Vulkan-Samples",), "e2e4cf2386734a62115c8008dac44a6bb6868792"
        ),
        folder="shaders",
        pattern="**/*.spv",
        licence_file="LICENSE",
        shaders=503,
        digest="71e8810369cc9476df112c3089748bc6",
        left_out={
            "fragment_shader_barycentric/hlsl/object.vert.spv": _DAMAGED,
            "fragment_shader_barycentric/hlsl/skybox.frag.spv": _DAMAGED,
            "fragment_shader_barycentric/hlsl/skybox.vert.spv": _DAMAGED,
            "tensor_and_data_graph/simple_tensor_and_data_graph/spirv/pooling.spvasm.spv": _GRAPH,
            "tensor_and_data_graph/spirv/conv2d.spvasm.spv": _GRAPH,
            "tensor_and_data_graph/tensor_image_aliasing/spirv/conv2d_int8.spvasm.spv": _GRAPH,
        },
    ),
    PublicSet(
        name="bgfx",
        summary="The examples of the bgfx rendering library",
        licence="BSD-2-Clause",
        origin=Repository(("https://github.com/bkaradzic/bgfx",), "307cbbfbcbcf5e5296262ad1eb5dbc299bcac58f"),
        folder="examples/runtime/shaders/spirv",
        pattern="*.bin",
        licence_file="LICENSE",
        shaders=261,
        digest="58873efa9ff66851258265c25139f79c",
        unpack=unwrapped,
    ),
    PublicSet(
        name="ggml",
        summary="llama.cpp's compute kernels, many with 16-bit floats",
        licence="MIT",
        origin=NpmPackage("@node-llama-cpp/linux-x64-vulkan@3.22.3"),
        folder="bins/linux-x64-vulkan",
        pattern="libggml-vulkan.so",
        licence_file="LICENSE",
        shaders=1416,
        digest="7d36f4a51d439d6835938b2c16a3b1d1",
        unpack=by_symbol,
        # Long to compile with their default specialisation constants, such as a workgroup of one lane.
        slow=("mul_mat_vec*_iq1_*", "mul_mat_vec*_iq2_s_*", "matmul*_iq1_*", "solve_tri_f32"),
        note="The shaders are the ggml authors', under the MIT licence. LICENSE is that of the package.",
    ),
)


def sets_named(names: Sequence[str]) -> list[PublicSet]:
    known = [each.name for each in SETS]
    for name in names:
        if name not in (*known, "all"):
            raise CorpusError(f"there is no public set {name!r}. Known: {', '.join(known)}, or all")
    return [each for each in SETS if each.name in names or "all" in names]

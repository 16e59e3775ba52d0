"""Each function's statistics, from the assembly and the object file that llc writes."""

import hashlib
import io
import re
from dataclasses import dataclass

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

_FUNCTION = re.compile(r"^\s*\.type\s+(.+),\s*@function$", re.MULTILINE)
_END = re.compile(r"^\.Lfunc_end\d+:", re.MULTILINE)
_INFO = re.compile(r"^; (Kernel|Function) info:\n((?:;.*\n)*)", re.MULTILINE)
_FIGURE = re.compile(r"^; (\w+): (\d+)(?: bytes.*)?$", re.MULTILINE)
_ENCODING = re.compile(r"; encoding: \[(.*)\]")
_LOCAL_LABEL = re.compile(r"\.L[\w.]+")
_DATA = re.compile(r"\.(byte|short|long|quad|fill)\b")
_COPY = re.compile(
    r"(s_mov_b(32|64)|s_movk_i32|v_mov_b(16|32|64)(_e32|_e64)?|v_dual_mov_b32|v_swap_b(16|32)"
    r"|v_accvgpr_(read|write|mov)(_b32)?) "
)
# The metadata's keys are in alphabetical order. Only a kernel for amdhsa has any.
_SPILLS = re.compile(
    r"\.sgpr_spill_count: +(\d+)\n +\.symbol: +['\"]?(.+)\.kd['\"]?\n(?:.*\n)*? +\.vgpr_spill_count: +(\d+)"
)

# After a call to an unknown function, newer versions print a formula for some. Those then have no value.
_STATISTICS = {
    "NumSgprs": "SGPRs",
    "TotalNumSgprs": "SGPRs",
    "NumVgprs": "VGPRs",
    "NumAgprs": "AGPRs",
    "ScratchSize": "Scratch",
    "LDSByteSize": "LDS",
    "Occupancy": "MaxWaves",
}


@dataclass(frozen=True)
class Function:
    name: str
    kind: str
    """`kernel` for an entry point, which includes shaders; `function` for one that is called."""
    statistics: dict[str, int]
    code_hash: str
    assembly: str


def read_functions(assembly: str, object_file: bytes) -> list[Function]:
    """`assembly` must show its encodings. Sizes are the object's: `codeLenInByte` is only an estimate."""
    sizes = _symbol_sizes(object_file)
    spills = {
        name: {"SpillSGPRs": int(scalar), "SpillVGPRs": int(vector)}
        for scalar, name, vector in _SPILLS.findall(assembly)
    }
    _, *parts = _FUNCTION.split(assembly)
    return [
        _function(symbol.strip('"'), text, sizes, spills)
        for symbol, text in zip(parts[::2], parts[1::2], strict=True)
        if _END.search(text)  # An alias has a type and no body.
    ]


def _function(name: str, text: str, sizes: dict[str, int], spills: dict[str, dict[str, int]]) -> Function:
    body, after = _END.split(text, maxsplit=1)
    lines = _code(body)
    instructions = [code for code, _ in lines if not code.endswith(":") and not code.startswith(".")]
    info = _INFO.search(after)
    if info is None:
        raise ValueError(
            f"llc printed no statistics for {name}. Is the target amdgcn, with verbose assembly?"
        )
    statistics = {
        "Instrs": len(instructions),
        # A private function has no symbol.
        "CodeSize": sizes.get(name, sum(encoding.count(",") + 1 for _, encoding in lines if encoding)),
        "Copies": sum(bool(_COPY.match(half)) for code in instructions for half in code.split(" :: ")),
        **spills.get(name, {}),
    }
    statistics |= {
        _STATISTICS[key]: int(value) for key, value in _FIGURE.findall(info[2]) if key in _STATISTICS
    }
    listing = "".join(f"{code}\n" if code.endswith(":") else f"\t{code}\n" for code, _ in lines)
    return Function(name.removeprefix(".L"), info[1].lower(), statistics, _hash(lines), listing)


def _code(body: str) -> list[tuple[str, str]]:
    """Instructions, data among them, and the labels that they use; each with any encoding that it shows."""
    lines = []
    for line in body.strip().split("\n")[1:]:  # The first is the function's own label.
        code = line.partition(";")[0].strip()
        if code.startswith((".section", ".amdhsa_kernel")):  # The kernel's descriptor follows its code.
            break
        if code.endswith(":") or _DATA.match(code) or (code and not code.startswith(".")):
            encoding = _ENCODING.search(line)
            lines.append((code, encoding[1] if encoding else ""))
    used = {label for code, _ in lines if not code.endswith(":") for label in _LOCAL_LABEL.findall(code)}
    return [line for line in lines if not _LOCAL_LABEL.fullmatch(line[0][:-1]) or line[0][:-1] in used]


def _hash(lines: list[tuple[str, str]]) -> str:
    """Of the bytes, so that another spelling is no change; nor is another place in the file."""
    places: dict[str, str] = {}
    content: list[tuple[str, str]] = []
    for code, encoding in lines:
        if code.endswith(":"):
            places[code[:-1]] = f"@{len(content)}"
        else:
            content.append((code, encoding))
    digest = hashlib.sha256()
    for code, encoding in content:
        is_final = encoding and all(byte.startswith("0x") for byte in encoding.split(","))
        symbolic = "" if is_final else _LOCAL_LABEL.sub(lambda label: places.get(label[0], label[0]), code)
        digest.update(f"{encoding} {symbolic}\n".encode())
    return digest.hexdigest()[:16]


def _symbol_sizes(object_file: bytes) -> dict[str, int]:
    table = ELFFile(io.BytesIO(object_file)).get_section_by_name(".symtab")
    symbols = table.iter_symbols() if isinstance(table, SymbolTableSection) else ()
    return {symbol.name: symbol["st_size"] for symbol in symbols if symbol["st_size"]}

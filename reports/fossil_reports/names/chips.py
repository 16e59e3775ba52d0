"""The one table of chips: each has one name, whatever LLVM or a Mesa of whichever year calls it."""

from enum import Enum, auto
from typing import NamedTuple


class Vendor(Enum):
    AMD = auto()
    INTEL = auto()
    QUALCOMM = auto()
    NVIDIA = auto()
    APPLE = auto()
    ARM = auto()
    BROADCOM = auto()


class Era(Enum):
    """Which of a vendor's drivers take a chip."""

    VULKAN = auto()
    BEFORE_VULKAN = auto()
    """Only the OpenGL driver of today's chips does."""
    R300 = auto()
    R600 = auto()
    CROCUS = auto()


class Chip(NamedTuple):
    name: str
    """What rows, blocks and messages call it."""
    vendor: Vendor
    shim_id: str
    """What Mesa's drm-shim calls it."""
    processor: str = ""
    """LLVM's name. Where chips share one, it stands for the first of them."""
    mesa_names: tuple[str, ...] = ()
    """Those of other releases."""
    era: Era = Era.VULKAN


_AMD_PROCESSORS = {
    "tahiti": "gfx600", "pitcairn": "gfx601", "verde": "gfx601", "oland": "gfx602", "hainan": "gfx602",
    "bonaire": "gfx704", "kaveri": "gfx700", "kabini": "gfx703", "hawaii": "gfx701",
    "tonga": "gfx802", "iceland": "gfx802", "carrizo": "gfx801", "fiji": "gfx803", "stoney": "gfx810",
    "polaris10": "gfx803", "polaris11": "gfx803", "polaris12": "gfx803", "vegam": "gfx803",
    "vega10": "gfx900", "vega12": "gfx904", "vega20": "gfx906", "raven": "gfx902", "raven2": "gfx909",
    "renoir": "gfx90c",
    "navi10": "gfx1010", "navi12": "gfx1011", "navi14": "gfx1012",
    "navi21": "gfx1030", "navi22": "gfx1031", "navi23": "gfx1032", "navi24": "gfx1034", "vangogh": "gfx1033",
    "rembrandt": "gfx1035", "raphael_mendocino": "gfx1036",
    "navi31": "gfx1100", "navi32": "gfx1101", "navi33": "gfx1102", "phoenix": "gfx1103",
    "phoenix2": "gfx1103", "strix1": "gfx1150", "strix_halo": "gfx1151", "krackan1": "gfx1152",
    "gfx1153": "gfx1153", "gfx1200": "gfx1200", "gfx1201": "gfx1201",
}  # fmt: skip
_AMD_MESA_NAMES = {
    "navi21": ("sienna_cichlid",),
    "navi22": ("navy_flounder",),
    "navi23": ("dimgrey_cavefish",),
    "navi24": ("beige_goby",),
    "rembrandt": ("yellow_carp",),
    "gfx1200": ("navi44",),
    "gfx1201": ("navi48",),
}
_INTEL_PLATFORMS = (
    "skl bxt kbl aml glk cfl whl cml icl ehl jsl tgl rkl dg1 adl sg1 rpl dg2 mtl arl lnl bmg ptl nvl"
)
_ADRENOS = (610, 618, 630, 660, 702, 730, 740, 750, 810, 830)
_NVIDIA_CHIPSETS = {
    "gk104": "e4", "gk110": "f0", "gm107": "117", "gm200": "120", "gm204": "124", "gp100": "130",
    "gp102": "132", "gp104": "134", "gv100": "140", "tu102": "162", "tu104": "164", "tu106": "166",
    "tu117": "167", "tu116": "168", "ga100": "170", "ga102": "172", "ga103": "173", "ga104": "174",
    "ga106": "176", "ga107": "177", "ad102": "192", "ad103": "193", "ad104": "194", "ad106": "196",
    "ad107": "197", "gb202": "1b2", "gb203": "1b3", "gb205": "1b5", "gb206": "1b6", "gb207": "1b7",
}  # fmt: skip
_MALIS = {
    "g72": "6221", "g31": "7093", "g52": "7212", "g76": "7211", "g57": "9093", "g610": "a867",
    "g310": "ac04:4", "g720": "c800:4", "g725": "d800:4",
}  # fmt: skip
_OLD_CHIPS = {
    (Vendor.AMD, Era.R300): "r300 r350 rv350 rv370 rv380 r420 r423 r430 r480 rv410 rv515 r520 rv530 r580 "
    "rv560 rv570",
    (Vendor.AMD, Era.R600): "r600 rv610 rv620 rv630 rv635 rv670 rs780 rs880 rv710 rv730 rv740 rv770 cedar "
    "redwood juniper cypress hemlock palm sumo sumo2 barts turks caicos cayman aruba",
    (Vendor.INTEL, Era.CROCUS): "brw g4x ilk snb ivb byt hsw chv",
    (Vendor.INTEL, Era.BEFORE_VULKAN): "bdw",
}
_OLD_ADRENOS = (305, 307, 320, 330, 420, 430, 510, 530, 540)
_MIDGARDS = (720, 760, 820, 830, 860, 880)

CHIPS = {
    chip.name: chip
    for chip in (
        *(
            Chip(name, Vendor.AMD, name, processor, _AMD_MESA_NAMES.get(name, ()))
            for name, processor in _AMD_PROCESSORS.items()
        ),
        *(Chip(name, Vendor.INTEL, name) for name in _INTEL_PLATFORMS.split()),
        *(Chip(f"a{number}", Vendor.QUALCOMM, str(number)) for number in _ADRENOS),
        *(Chip(name, Vendor.NVIDIA, chipset) for name, chipset in _NVIDIA_CHIPSETS.items()),
        Chip("g13g", Vendor.APPLE, "g13g"),
        *(Chip(name, Vendor.ARM, product) for name, product in _MALIS.items()),
        *(
            Chip(name, vendor, name, era=era)
            for (vendor, era), names in _OLD_CHIPS.items()
            for name in names.split()
        ),
        *(Chip(f"a{number}", Vendor.QUALCOMM, str(number), era=Era.BEFORE_VULKAN) for number in _OLD_ADRENOS),
        *(
            Chip(f"t{number}", Vendor.ARM, "750" if number == 760 else str(number), era=Era.BEFORE_VULKAN)
            for number in _MIDGARDS
        ),
        Chip("v3d42", Vendor.BROADCOM, "42", era=Era.BEFORE_VULKAN),
    )
}
_BY_OTHER_NAME = {
    other: chip.name
    for chip in reversed(CHIPS.values())
    for other in (*chip.mesa_names, chip.processor)
    if other and other != chip.name
}


def target_name(name: str) -> str:
    """`GFX1100` is `navi31`. A name that we do not know is kept, in lower case."""
    name = name.strip().lower()
    return _BY_OTHER_NAME.get(name, name)


def other_names(target: str) -> list[str]:
    """LLVM's comes first."""
    return [other for other, name in reversed(_BY_OTHER_NAME.items()) if name == target]


def processor_of(target: str) -> str:
    """A target that has none in the table may be a newer processor itself."""
    chip = CHIPS.get(target_name(target))
    return (chip and chip.processor) or target


def shim_ids(vendor: Vendor, *eras: Era) -> dict[str, str]:
    """By default those of the chips that have Vulkan."""
    wanted = eras or (Era.VULKAN,)
    return {
        each.name: each.shim_id for each in CHIPS.values() if each.vendor is vendor and each.era in wanted
    }

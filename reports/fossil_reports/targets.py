"""One name for each chip, whatever LLVM or a Mesa of whichever year calls it."""

# LLVM's name comes first. gfx803 and gfx909 each stand for several chips, and name only one here.
OTHER_NAMES = {
    "fiji": ("gfx803",),
    "tahiti": ("gfx600",),
    "pitcairn": ("gfx601",),
    "hawaii": ("gfx701",),
    "bonaire": ("gfx704",),
    "stoney": ("gfx810",),
    "vega10": ("gfx900",),
    "raven": ("gfx902",),
    "vega12": ("gfx904",),
    "vega20": ("gfx906",),
    "raven2": ("gfx909",),
    "renoir": ("gfx90c",),
    "navi10": ("gfx1010",),
    "navi12": ("gfx1011",),
    "navi14": ("gfx1012",),
    "navi21": ("gfx1030", "sienna_cichlid"),
    "navi22": ("gfx1031", "navy_flounder"),
    "navi23": ("gfx1032", "dimgrey_cavefish"),
    "vangogh": ("gfx1033",),
    "navi24": ("gfx1034", "beige_goby"),
    "rembrandt": ("gfx1035", "yellow_carp"),
    "raphael_mendocino": ("gfx1036",),
    "navi31": ("gfx1100",),
    "navi32": ("gfx1101",),
    "navi33": ("gfx1102",),
    "phoenix": ("gfx1103",),
    "strix1": ("gfx1150",),
    "strix_halo": ("gfx1151",),
    "krackan1": ("gfx1152",),
    "gfx1200": ("navi44",),
    "gfx1201": ("navi48",),
}
_CHIPS = {other: chip for chip, others in OTHER_NAMES.items() for other in others}


def target_name(name: str) -> str:
    """`GFX1100` is `navi31`. A name that we do not know is kept, in lower case."""
    name = name.strip().lower()
    return _CHIPS.get(name, name)

"""RADV with a fault planted in the bytes of its listings, as a wrong optimisation would leave them."""

import hashlib
import re
import signal
from dataclasses import replace

from fossil.backends.mesa.backend import Radv
from fossil.backends.mesa.compiler import MesaCompiler

ENTRY = "tests.support.faulty_radv:FaultyRadv"

# For gfx900: the instructions, and what becomes of the first word of each.
FAULTS = {
    "negation": (r"v_sub_f32_e32", lambda word: word - (1 << 25)),  # v_add_f32
    "wait": (r"s_waitcnt vmcnt\(0\)", lambda word: 0xBF800000),  # s_nop
    "rule": (r"v_max_f32_e32", lambda word: word - (1 << 25)),  # v_min_f32
    "opcode": (r"v_max_f32_e32", lambda word: 0x7E01FE00),  # one that no chip has
}


class FaultyRadv(Radv):
    compiler = "tests.support.faulty_radv:FaultyCompiler"

    def known_options(self):
        return ("fault", "stage", *super().known_options())


class FaultyCompiler(MesaCompiler):
    def compile(self, content):
        return self.listings(content)[0]

    def verify(self, content, request):
        if self.options["fault"] == "hang":
            while True:
                pass
        if self.options["fault"] == "crash":
            signal.raise_signal(signal.SIGSEGV)
        return super().verify(content, request)

    def _replay(self, pipeline, with_listings, with_companions=False):
        rows, listings = super()._replay(pipeline, with_listings, with_companions)
        planted = [self._planted(listing) for listing in listings]
        for old, new in zip(listings, planted, strict=True):
            if old != new:
                code_hash = str(int(hashlib.sha256(new.text.encode()).hexdigest()[:15], 16))
                rows = [replace(row, code_hash=code_hash) if row.stage == new.stage else row for row in rows]
        return rows, planted

    def _planted(self, listing):
        if listing.name != "Assembly" or self.options.get("stage", listing.stage) != listing.stage:
            return listing
        text = listing.text
        for name in set(self.options["fault"].split(",")) & FAULTS.keys():
            pattern, change = FAULTS[name]
            text = re.sub(
                rf"({pattern}.*; )(\w{{8}})",
                lambda match, change=change: f"{match[1]}{change(int(match[2], 16)):08x}",
                text,
            )
        return replace(listing, text=text)

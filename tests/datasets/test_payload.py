import base64
import random
import struct

import pytest

from fossil_datasets import CorpusError, open_corpus
from tests.support import archives as foz


def stored_code(tmp_path, module):
    [item] = open_corpus([foz.write(tmp_path / "a.foz", foz.layout(), module, foz.compute())]).items
    return item.pipeline().stages()[0].spirv


def test_words_of_every_length(tmp_path):
    rng = random.Random(1)
    edges = [0, *b"\t\n\r ", *((1 << bits) - less for bits in range(32) for less in (0, 1)), 0xFFFF_FFFF]
    words = edges + [rng.getrandbits(rng.randint(1, 32)) for _ in range(5000)]
    code = struct.pack(f"<{len(words)}I", *words)
    assert stored_code(tmp_path, foz.module(code)) == code


@pytest.mark.parametrize("varints", [b"\x01\x81", b"\x81" * 5 + b"\x01", b"\x81" * 11 + b"\x01"])
def test_a_word_that_is_cut_off_or_too_long(tmp_path, varints):
    info = f'{{"varintOffset":0,"varintSize":{len(varints)},"codeSize":4,"flags":0}}'
    text = f'{{"shaderModules":{{"{foz.MODULE}":{info}}}}}'.encode()
    with pytest.raises(CorpusError, match="cut off or longer than 32 bits"):
        stored_code(tmp_path, foz.entry(4, foz.MODULE, text + b"\0" + varints))


def test_a_module_in_base64(tmp_path):
    info = {"flags": 0, "codeSize": len(foz.spirv()), "code": base64.b64encode(foz.spirv()).decode()}
    module = foz.entry(4, foz.MODULE, {"shaderModules": {foz.MODULE: info}})
    assert stored_code(tmp_path, module) == foz.spirv()

"""A run file that was damaged is refused."""

import random

import pyarrow.parquet as pq
import pytest

import fossil
from fossil.errors import UserError
from fossil.results import store
from tests.support import needs

RELEASED = needs.ROOT / "tests/fossil/released-runs/format-1"


def test_no_flipped_bit_in_a_run_goes_unnoticed(tmp_path):
    path = tmp_path / "run.parquet"
    store.Results(pq.read_table(RELEASED / "before.parquet"), {"configuration": "x"}).save(path)
    intact, expected = path.read_bytes(), fossil.load(path)
    generator = random.Random(0)
    for place in generator.sample(range(len(intact)), 300):
        damaged = bytearray(intact)
        damaged[place] ^= 1 << generator.randrange(8)
        path.write_bytes(damaged)
        try:
            found = store.load(path)
        except UserError as error:
            assert "damaged" in str(error)
        else:  # The checksum's own name was hit.
            assert found.frame.equals(expected)

    path.write_bytes(intact)
    pq.write_table(pq.read_table(path).slice(0, 3), path)
    assert len(fossil.load(path)) == 3, "a run that another program wrote again is not damaged"


@pytest.mark.parametrize(
    "metadata", ['{"statistics": [1]}', '{"sample": {"of": 2}}', '{"corpus": "x"}', "[]"]
)
def test_metadata_of_the_wrong_shape_is_damage(cli, metadata):
    table = pq.read_table(RELEASED / "before.parquet")
    pq.write_table(table.replace_schema_metadata({"fossil-db": metadata}), "odd.parquet")
    done = cli("report", "odd.parquet", RELEASED / "after.parquet")
    assert (done.code, "odd.parquet is damaged" in done.err) == (2, True)

"""Whether a pipeline has robustBufferAccess2."""

from copy import deepcopy

import pytest

from fossil.backends.state import compiler_pipeline
from fossil_datasets import open_corpus
from tests.support import archives

DEVICE = {"sType": 1000286000, "robustBufferAccess2": 1}


def own(storage, uniform):
    return {"sType": 1000068000, "storageBuffers": storage, "uniformBuffers": uniform}


@pytest.mark.parametrize(
    ("device", "pipeline", "stage", "expected"),
    [
        ([], [], [], False),
        ([DEVICE], [], [], True),
        ([DEVICE], [own(1, 0)], [], False),
        ([], [own(3, 3)], [], True),
        ([], [own(3, 2)], [], False),
        ([], [own(3, 3)], [own(1, 1)], False),
    ],
)
def test_a_stage_overrides_its_pipeline_and_that_the_device(tmp_path, device, pipeline, stage, expected):
    entries = archives.application(robust=1), archives.layout(), archives.module(), archives.compute()
    archives.write(tmp_path / "app.foz", *entries)
    content = deepcopy(open_corpus([tmp_path / "app.foz"]).items[0].pipeline())
    content.application["physicalDeviceFeatures"]["pNext"] = device
    content.record.info["pNext"], content.record.info["stage"]["pNext"] = pipeline, stage
    assert compiler_pipeline(content).robust is expected

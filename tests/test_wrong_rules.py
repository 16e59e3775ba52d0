"""The rules of benchmarks/verify_strength.py must make valid SPIR-V, and change only what they match."""

import subprocess

import pytest

from benchmarks.wrong_rules import RULES
from benchmarks.wrong_rules.module import Module
from fossil_datasets import open_corpus
from tests.support import needs


@pytest.fixture(scope="module")
def modules():
    stages = (stage for item in open_corpus().items for stage in item.pipeline().stages())
    return {
        spirv: Module(spirv) for spirv in sorted({stage.spirv for stage in stages}, key=lambda s: (len(s), s))
    }


def test_a_module_is_written_back_as_it_was_read(modules):
    assert all(module.encode() == spirv for spirv, module in modules.items())


def test_rules_make_other_valid_modules(modules):
    validate = [needs.program("spirv-val"), "--target-env", "vulkan1.3", "-"]
    applied = 0
    for rule in RULES:
        if spirv := next((spirv for spirv, module in modules.items() if rule.applies_to(module)), None):
            prepared = rule.prepare(spirv)
            wrong = rule.apply(prepared)
            assert wrong != prepared, rule.name
            done = subprocess.run(validate, input=wrong, capture_output=True)
            assert done.returncode == 0, (rule.name, done.stderr)
            applied += 1
    assert applied >= 30

"""Inputs on which the fuzzer once found a fault. Each file's name begins with its target."""

import pytest

from tests.engine.folding import DATA
from tools.fuzz.seeds import SEEDS
from tools.fuzz.targets import TARGETS


@pytest.mark.parametrize("path", sorted((DATA / "fuzz").iterdir()), ids=lambda path: path.name)
def test_a_finding_stays_fixed(path):
    assert TARGETS[path.name.partition("-")[0]](path.read_bytes()) is None


@pytest.mark.parametrize("target", TARGETS)
def test_the_seeds_pass(target):
    assert len([TARGETS[target](seed) for seed in SEEDS[target]()]) >= 6

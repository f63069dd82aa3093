"""A sample of the study `python -m benchmarks learning`, which lives in the checkout."""

import importlib
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.skipif(not (ROOT / "benchmarks").is_dir(), reason="needs the checkout's benchmarks")
def test_random_devices_with_random_faults_are_learned_right(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    study = importlib.import_module("benchmarks.learning")
    assert Counter(study.outcome(seed)[0] for seed in range(60))[study.RIGHT] >= 0.98 * 60

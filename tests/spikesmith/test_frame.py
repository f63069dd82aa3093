import json
import subprocess
import sys

import numpy as np
import pytest

from spikesmith.cli.commands import COMMANDS
from spikesmith.cli.output import emit


def test_help_imports_nothing_heavy():
    code = "import sys, spikesmith.cli as c; c.main(['--help']); print(*sys.modules)"
    words = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "spikesmith.cli.commands" in words
    assert not words & {"numpy", "numba", "scipy", "brian2", "matplotlib", "pydantic"}


@pytest.mark.parametrize("words", [words for words, _, _ in COMMANDS])
def test_every_command_has_help_and_json(cli, words):
    result = cli(*words.split(), "--help")
    assert result.status == 0
    assert f"Usage: spikesmith {words}" in result.out
    assert "--json" in result.out


def test_json_is_strict(capsys):
    emit(True, {"a": np.array([1.0, np.nan]), "b": np.int64(2), "c": (np.inf,)}, "")
    assert json.loads(capsys.readouterr().out) == {"a": [1.0, None], "b": 2, "c": [None]}

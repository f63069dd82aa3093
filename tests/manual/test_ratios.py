import importlib
import subprocess
from pathlib import Path

import pytest

from spikesmith.cli.output import text_table

ROOT = Path(__file__).parents[2]


@pytest.fixture
def ratios(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("benchmarks.ratios")


def test_the_quoted_columns_are_read_from_each_studys_own_table(ratios):
    for study in filter(lambda study: study.ratios, ratios.STUDIES):
        header = importlib.import_module(f"benchmarks.{study.line.split()[0]}").HEADER
        printed = text_table(header, [[f"<{column}>" for column in header]])
        wanted = [", ".join(f"<{name}>" for name in part) for part in (study.cases, study.ratios)]
        assert list(ratios.read_ratios(printed, study)) == [tuple(wanted)], study.line


def test_it_goes_on_past_missing_peers_and_failures(ratios, monkeypatch, capsys):
    rows = [("no noise", "numba", "1.0x", ""), ("no noise", "Brian2 standalone", "2.5x", "9/9")]
    table = "a title\n" + text_table(("case", "simulator", "time/ours", "equal"), rows)

    def run(command, **options):
        return subprocess.CompletedProcess(command, int("dense_batch" in command), table)

    monkeypatch.setattr(ratios, "_missing_peers", lambda python: {ratios.NEST, ratios.RTL_433})
    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr("sys.argv", ["ratios", "dense_batch", "xor_speed", "capture_speed"])
    with pytest.raises(SystemExit, match="1"):
        ratios.main()
    assert capsys.readouterr().out.splitlines()[-5:] == [
        "study      case                         ratio",
        "xor_speed  no noise, Brian2 standalone  2.5x",
        "dense_batch did not finish.",
        "xor_speed ran without NEST: name a Python with it in --nest-python.",
        "capture_speed was left out: it needs rtl_433.",
    ]

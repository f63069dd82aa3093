import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from behavioral.errors import InputError
from behavioral.evolve.bits import parse_bits
from behavioral.evolve.task_file import StreamTask, find_task, read_task
from behavioral.evolve.tasks import UNSCORED, RuleTask


@pytest.mark.parametrize(
    ("task", "bits", "targets"),
    [
        (RuleTask("identity", 6), "110 001 001 111", "000 000 110 001"),
        (RuleTask("identity", 1), "110 001 001", "011 000 100"),
        (RuleTask("identity", 9), "111", "000"),
        (RuleTask("xor"), "000 101 011 110", "0-- 1-- 1-- 0--"),
        (RuleTask("xor", 3), "100 110 000", "0-- 1-- 0--"),
        (RuleTask("xor", 1), "100 110", "-1- -0-"),
        (RuleTask("pattern"), "110 011 100", "001 000 110"),
        (RuleTask("memory"), "001 100 000 001 001 111 001 101", "0-- 0-- 0-- 1-- 1-- 0-- 0-- 1--"),
    ],
)
def test_targets(task, bits, targets):
    rows = task.trial(parse_bits(bits, 3)).targets.tolist()
    assert " ".join("".join("01-"[slot] for slot in row) for row in rows) == targets


@pytest.mark.parametrize("rule", ["identity", "xor", "pattern", "memory"])
def test_at_least_30000_bits_are_held_out(rule):
    assert RuleTask(rule, 3).held_out(np.random.default_rng(0)).slots >= 30_000


def test_the_search_never_sees_a_files_held_out_rows():
    inputs = np.repeat([[0], [1]], [750, 250], axis=0)
    task, rng = StreamTask("marked", inputs, inputs), np.random.default_rng(0)
    for intervals in (8, 200, 749, 750, 5000):
        assert not any(task.draw(rng, intervals).inputs.any() for _ in range(50))
    assert task.held_out(rng).targets.ravel().tolist() == [UNSCORED] * 750 + [1] * 250


@given(
    seed=st.integers(0, 1000),
    separator=st.sampled_from(",;\t"),
    header=st.sampled_from(
        ["in0 in1 out0 out1", "Input_1 Input_2 Target_1 Target_2", "x9 x10 y0 y1"]
    ),
    order=st.permutations(range(4)),
    words=st.sampled_from([("0", "1", ""), ("FALSE", "TRUE", "-"), ("0.0", "1.000e+00", "")]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_a_file_reads_the_same_however_it_was_saved(
    tmp_path, seed, separator, header, order, words, newline
):
    bits = np.random.default_rng(seed).integers((0, 0, -1, -1), 2, (60, 4))
    rows = [header.split(), *([words[bit] for bit in row] for row in bits)]
    lines = ["My task", *(separator.join(row[column] for column in order) for row in rows)]
    (tmp_path / "task.csv").write_bytes(newline.join(lines).encode("utf-8-sig"))
    task = read_task(tmp_path / "task.csv")
    assert np.array_equal(np.hstack([task.inputs, task.targets]), bits)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a,b\n0,1\n", "no header row"),
        ("in0,b\n0,1\n", "no target column"),
        ("in0,out0\n0,1\n2,1\n", "line 3: in0 must be 0 or 1"),
        ("in0,out0\n0,1\n", "at least 40 rows"),
        ("in0,x0,out0\n0,1,1\n", "different numbers"),
        ("in0,out0\n" + "1,1\n" * 30 + "1,\n" * 30, "need targets"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "task.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        find_task(str(tmp_path / "task.csv"))


@given(st.text("01 _,\n2x", max_size=30))
def test_bits_are_read_whole_or_refused(text):
    digits = [int(character) for character in text if character in "01"]
    if not digits or {*text} & {"2", "x"}:
        with pytest.raises(InputError):
            parse_bits(text, 3)
    else:
        assert parse_bits(text, 3).ravel().tolist() == digits + [0] * (-len(digits) % 3)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from behavioral.errors import InputError
from behavioral.spikes_file import read_spikes, write_spikes


@pytest.fixture
def read(tmp_path):
    def read(text, inputs=("rise", "fall")):
        path = tmp_path / "spikes.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return {name: list(times) for name, times in read_spikes(path, inputs).spikes.items()}

    return read


@pytest.mark.parametrize(
    "text",
    [
        "time_s\n0.002\n0.001",
        "\ufeffTime_S\r\n1e-3\r\n\r\n2E-3\r\n",
        "time_s\r0.001\r0.002\r",
        "Bench run 4, time_s in seconds\n\ntime_s,note\n0.001,a\n,\n0.002\n",
        "time_s;input\n0,001;rise\n0,002;RISE\n",
        "time_s\n0,001\n0,002\n",
        'input\ttime_s\n"rise"\t 0.001 \nrise\t0.002\n',
        "time_s input\n0.001  rise\n0.002  rise\n",
        ",Time (s),\n0,0.001,\n1,0.002,\n",
        "# time_s\n1.0e-03\n# a comment\n2.0e-03\n",
    ],
)
def test_ordinary_spellings_read_alike(read, text):
    assert read(text, ["rise"]) == {"rise": [0.001, 0.002]}


def test_with_several_inputs_only_a_receiver_takes_bare_times(read):
    assert read("time_s\n0.001\n", ["rise", "strong"]) == {"rise": [0.001]}
    with pytest.raises(InputError, match="has the inputs a, b, so a column named 'input'"):
        read("time_s\n0.001\n", ["a", "b"])


@pytest.mark.parametrize("text", ["", "\n", "time_s\n", "time_s,input\n,\n"])
def test_a_file_may_hold_no_spikes(read, text):
    assert read(text) == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0.001\n0.002\n", "no header row with a time_s column"),
        ("time_s,channel\n0.001,rise\n0.002,fall\n", "the file has time_s, channel"),
        ("time_ms\n1\n", "no header row"),
        ("time_s\n0.001\nnan\n", "line 3: time_s must be a number"),
        ("time_s\n#DIV/0!\n1\n", "line 2: time_s must be a number"),
        ("time_s\n1e999\n", "line 2: time_s must be a number"),
        ("time_s\n1_0\n", "line 2: time_s must be a number"),
        ("time_s\n-1\n", "line 2: time_s must be at least 0"),
        ("time_s\n1,234\n", "ambiguous"),
        ("time_s,input\n0,001,rise\n", "line 2: 3 values"),
        ("time_s,input\n1,up\n", "no input 'up'; it has rise, fall"),
        ("time_s,input\n1,\n", "no input ''"),
        ("time_s,TIME_S\n1,2\n", "two columns"),
        ('time_s,note\n1,"open\n2,b\n', "not a CSV table"),
        ("time_s\n1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_files_name_the_cause(read, text, cause):
    with pytest.raises(InputError, match=f"spikes.csv.*{cause}"):
        read(text)


@given(st.dictionaries(st.sampled_from(["a", "b"]), st.lists(st.floats(0, 1e6), min_size=1)))
def test_written_spikes_read_back_exactly(tmp_path, trains):
    write_spikes(tmp_path / "out.csv", {name: np.array(times) for name, times in trains.items()})
    found = read_spikes(tmp_path / "out.csv", ("a", "b")).spikes
    assert {n: list(t) for n, t in found.items()} == {n: sorted(t) for n, t in trains.items()}


@given(st.lists(st.sampled_from([*'01.,;e-" \t\n\r#\0', "time_s", "input", "rise"]), max_size=30))
def test_any_text_gives_times_or_a_message(read, pieces):
    try:
        trains = read("time_s" + "".join(pieces), ["rise"])
    except InputError as error:
        assert "spikes.csv" in str(error)
    else:
        assert all(0 <= time < np.inf for times in trains.values() for time in times)


@given(st.lists(st.lists(st.sampled_from(["1", "2.5", "1e", "rise", "", "1,5"]), max_size=3)))
def test_a_comment_changes_nothing_though_it_takes_the_general_reader(read, rows):
    def outcome(text):
        try:
            return read(text)
        except InputError as error:
            return str(error)

    for header in ("time_s", "time_s;input"):
        text = "\n".join([header, *map(";".join, rows)])
        assert outcome(text) == outcome(text + "\n# end")

"""The manual's snippets run, its output is what they print, and its links lead somewhere."""

import pkgutil
import re
import shlex
import shutil
from pathlib import Path

import pytest

import spikesmith
from spikesmith.cli import build_app
from spikesmith.cli.commands import COMMANDS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NUMBER = r"-?\d+\.?\d*(?:e-?\d+)?"
# Printed figures may move this much with the version of ngspice.
TOLERANCE = 0.03


def blocks(page, *languages):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```({'|'.join(languages)})\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def each_page(*languages):
    pages = [page for page in PAGES if not languages or blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def assert_prints(printed, expected):
    """`...` in `expected` stands for any text."""
    pattern, numbers = "", []
    for piece in re.split(rf"(\.\.\.|{NUMBER}|\s+)", expected.strip()):
        if re.fullmatch(NUMBER, piece):
            pattern += f"({NUMBER})"
            numbers.append(float(piece))
        else:
            pattern += r"\s+" if piece.isspace() else ".*?" if piece == "..." else re.escape(piece)
    match = re.fullmatch(pattern, printed.strip(), re.DOTALL)
    assert match, f"the manual shows\n{expected}\nbut the command prints\n{printed}"
    assert list(map(float, match.groups())) == pytest.approx(numbers, rel=TOLERANCE, abs=0)


def run_session(session, cli):
    """`$ cat FILE` writes the lines below it; any other command must print them."""
    for step in re.split(r"^\$ ", session.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        line, _, expected = step.partition("\n")
        program, *arguments = shlex.split(line, comments=True)
        if program == "cat":
            Path(*arguments).write_text(expected, encoding="utf-8")
            continue
        assert program == "spikesmith", line
        assert expected.strip(". \n"), f"{line}: show some of what it prints"
        result = cli(*arguments)
        assert result.status == 0, f"{line}: {result.err}"
        assert_prints(result.out, expected)


@pytest.mark.ngspice
@each_page("python", "console")
def test_snippets_run(page, cli, tmp_path, monkeypatch):
    """A page's snippets run in order, in one folder and one namespace."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    namespace = {}
    for language, text in blocks(page, "python", "console"):
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        else:
            run_session(text, cli)


@each_page("sh")
def test_commands_too_long_to_run_are_well_formed(page, tmp_path, monkeypatch):
    """`sh` is for what takes minutes or needs the reader's own files."""
    monkeypatch.chdir(tmp_path)
    script = "".join(text for _, text in blocks(page, "sh")).replace("\\\n", "")
    for line in re.findall(r"(?:^|\| )spikesmith ([^|>\n]*)", script, re.MULTILINE):
        words = shlex.split(line, comments=True)
        build_app().parse_args(words, exit_on_error=False, print_error=False)


@pytest.mark.parametrize("printed", ["2 wakes at 1.0 s", "3 wakes at 1.1 s", "3 wakes", ""])
def test_other_output_than_the_manual_shows_is_noticed(printed):
    assert_prints("3 wakes at 1.01 s", "3 wakes ... 1 s")
    with pytest.raises(AssertionError):
        assert_prints(printed, "3 wakes ... 1 s")


@each_page()
def test_commands_and_options_exist(page, cli):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    for words, rest in re.findall(
        r"(?:^|\$ |`|\| )spikesmith ((?:ist|wur|xor|evolve) \w+|[a-z]+)\b([^`#|\n]*)",
        text,
        re.MULTILINE,
    ):
        usage = cli(*words.split(), "--help").out
        assert f"Usage: spikesmith {words}" in usage
        for option in re.findall(r"--[a-z][a-z-]*", rest):
            assert re.search(rf"{option}\s", usage) or option == "--help", f"{words} {option}"


@each_page()
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@each_page()
def test_python_names_exist(page):
    text = page.read_text(encoding="utf-8")
    for name in re.findall(r"`((?:behavioral|circuits|wur|spikesmith|ss)\.[\w.]*\w)", text):
        if not name.endswith((".py", ".cards", ".json")):
            assert pkgutil.resolve_name(re.sub(r"^ss\.", "spikesmith.", name)), name


def test_the_api_page_has_every_public_name_and_command():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert {*spikesmith.__all__} <= {*re.findall(r"`ss\.(\w+)", text)}
    assert [words for words, _, _ in COMMANDS if f"| `{words}` |" not in text] == []

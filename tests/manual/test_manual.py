"""The manual's snippets run, its output is what they print, and its links lead somewhere."""

import pkgutil
import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NUMBER = r"-?\d+\.?\d*(?:e-?\d+)?"
# Printed figures may move this much with the version of ngspice.
TOLERANCE = 0.03


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def page_param(name, *marks):
    return pytest.param(ROOT / "docs" / name, id=name, marks=marks)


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


@pytest.mark.parametrize(
    "page",
    [
        page_param("slif.md"),
        page_param("formats.md"),
        page_param("tutorial.md", pytest.mark.ngspice),
    ],
)
def test_console_sessions(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]
    assert steps
    for step in steps:
        line, _, expected = step.partition("\n")
        program, *arguments = shlex.split(line)
        if program == "cat":
            Path(*arguments).write_text(expected)
        else:
            result = cli(*arguments)
            assert result.status == 0, f"{line}: {result.err}"
            assert_prints(result.out, expected)


@pytest.mark.parametrize("page", [page_param("api.md", pytest.mark.ngspice)])
def test_python_snippets(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(blocks(page, "python"))
    assert "assert" in code
    exec(compile(code, page.name, "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_api_page_names_real_functions():
    names = re.findall(
        r"`((?:behavioral|circuits|wur|spikesmith)\.[\w.]+)",
        (ROOT / "docs" / "api.md").read_text(encoding="utf-8"),
    )
    assert len(names) > 20
    for name in names:
        assert callable(pkgutil.resolve_name(name)), name

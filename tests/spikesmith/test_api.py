"""The front door: `import spikesmith as ss`."""

import ast
import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import spikesmith as ss

RELEASED = (Path(__file__).parents[1] / "data" / "released_names.txt").read_text().splitlines()
SCRIPT = """
import spikesmith as ss

def spikes(engine):
    run = ss.design_window(1e-4, 1.7e-4), ss.Stimulus({"in": [1e-4, 2.3e-4]}), 3e-4
    return {"spikes": len(ss.make_engine(engine).run(*run).output_spikes)}

"""


def python(folder, code):
    (folder / "script.py").write_text(code)
    return subprocess.run([sys.executable, folder / "script.py"], capture_output=True, text=True)


def test_importing_loads_nothing_else(tmp_path):
    loaded = python(tmp_path, "import sys, spikesmith; print(*sys.modules)").stdout.split()
    assert "spikesmith" in loaded
    assert not {*loaded} & {"numpy", "behavioral", "circuits", "wur", "cyclopts"}


def test_type_checkers_and_programs_see_the_same_names():
    tree = ast.parse(Path(ss.__file__).read_text(encoding="utf-8"))
    block = next(node for node in tree.body if isinstance(node, ast.If)).body
    seen = {
        alias.name: getattr(importlib.import_module(line.module), alias.name)
        for line in block
        if isinstance(line, ast.ImportFrom)
        for alias in line.names
    }
    assert sorted([*seen, "__version__"]) == dir(ss)
    assert seen == {name: getattr(ss, name) for name in seen}
    assert not {*seen} & {module.name for module in pkgutil.iter_modules(ss.__path__)}
    assert not hasattr(ss, "Netwrok")


@pytest.mark.parametrize("package", ["spikesmith", "behavioral", "circuits", "wur"])
def test_each_package_says_that_it_is_typed(package):
    assert Path(importlib.import_module(package).__file__).with_name("py.typed").exists()


def test_the_version_is_the_commands(cli):
    assert cli("--version").out.strip() == ss.__version__
    assert ss.__version__[0].isdigit()


@pytest.mark.parametrize("name", [name for name in RELEASED if not name.startswith("#")])
def test_what_a_released_manual_showed_still_imports(name):
    assert pkgutil.resolve_name(name)


@pytest.mark.ngspice
@pytest.mark.parametrize("file", ["netlists/amplifier.cir", "netlists/__init__.py"])
def test_a_users_netlists_do_no_harm_here_or_in_workers(tmp_path, file):
    for path in (tmp_path / file, tmp_path / "circuits" / "amplifier.sch"):
        path.parent.mkdir()
        path.touch()
    code = "print(spikes('numba'), ss.sweep(spikes, {'engine': ['ngspice']})['spikes'])"
    done = python(tmp_path, SCRIPT + code)
    assert (done.stdout, done.stderr) == ("{'spikes': 1} [1.]\n", "")


@pytest.mark.parametrize(
    ("file", "use"),
    [
        ("circuits.py", "spikes('ngspice')"),
        ("circuits/__init__.py", "ss.compare"),
        ("wur.py", "ss.design_receiver"),
        ("behavioral.py", ""),
    ],
)
def test_a_users_module_of_the_same_name_is_named_and_not_run(tmp_path, file, use):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("print('it ran')")
    done = python(tmp_path, SCRIPT + use)
    assert done.stdout == ""
    theirs = tmp_path.resolve() / Path(file).parts[0]
    assert done.stderr.splitlines()[-1].startswith(f"ImportError: {theirs} hides Spikesmith's")


def test_a_script_that_never_needs_the_hidden_package_runs(tmp_path):
    (tmp_path / "wur.py").write_text("MINE = 7")
    done = python(tmp_path, SCRIPT + "import wur; print(wur.MINE, spikes('numba'))")
    assert done.stdout == "7 {'spikes': 1}\n"
    assert "wur.py hides" in done.stderr

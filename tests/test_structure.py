"""The shape of the source tree."""

from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import behavioral

grimp = pytest.importorskip("grimp")


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions, and those for type checkers, count too."""
    graph = grimp.build_graph("behavioral", "circuits", "spikesmith", "wur", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 200


def test_behavioral_has_few_loose_modules():
    assert len(list(Path(behavioral.__file__).parent.glob("[a-z]*.py"))) <= 16

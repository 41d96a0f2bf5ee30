"""What the import contracts cannot say about how the source fits together."""

import graphlib
import re
from pathlib import Path

import grimp

import situated


def test_no_module_imports_itself_by_way_of_others():
    graph = grimp.build_graph("situated", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports) > 300


def test_only_the_evidence_package_indexes_a_manifest():
    source = Path(situated.__file__).parent
    indexing = [path for path in source.rglob("*.py") if re.search(r"manifest(\[|\.get\()", path.read_text())]
    assert [path for path in indexing if path.parent.name != "evidence"] == []

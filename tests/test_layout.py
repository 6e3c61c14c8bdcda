"""Who may import whom, and that what we import is declared."""

import ast
import configparser
import re
import sys
from collections import Counter
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import debate

ROOT = Path(__file__).parents[1]
PACKAGES = ("arc", "sandbox", "debate", "plots")
LIBRARY = "debate/protocols/library"
TIERS = """
    settings models store calls prompts answers agents verdicts protocols analysis display reading running
    exchange,graph,training cli
"""
TIER_OF = {folder: tier for tier, folders in enumerate(TIERS.split()) for folder in folders.split(",")}


def imports_of(file):
    """Every dotted name that the file imports, also inside functions."""
    names = set()
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def imports(folder):
    return {name for file in (ROOT / folder).rglob("*.py") for name in imports_of(file)}


@pytest.mark.parametrize(
    ("package", "allowed"), [("arc", ""), ("sandbox", ""), ("debate", "arc sandbox"), ("plots", "arc debate")]
)
def test_packages_import_one_way(package, allowed):
    assert {name.partition(".")[0] for name in imports(package)} & set(PACKAGES) == {package, *allowed.split()}


def test_debate_holds_only_its_folders():
    entries = {path.name for path in (ROOT / "debate").iterdir()} - {"__pycache__"}
    assert entries == {"__init__.py", "__main__.py", "py.typed", *TIER_OF}


@pytest.mark.parametrize("folder", sorted(TIER_OF.keys() - {"cli"}))
def test_a_folder_imports_only_from_those_above_it(folder):
    names = imports(f"debate/{folder}") - (imports(LIBRARY) if folder == "protocols" else set())
    used = {name.partition(".")[2].partition(".")[0] for name in names if name.startswith("debate")}
    assert used and [other for other in used - {folder} if TIER_OF.get(other, 99) >= TIER_OF[folder]] == []


def test_examples_and_the_library_use_only_the_public_names():
    used = {name for name in imports("examples") | imports(LIBRARY) if name.startswith("debate.")}
    assert used and used <= {f"debate.{name}" for name in debate.__all__}


def test_every_public_name_is_there_and_documented():
    reference = (ROOT / "docs/reference.md").read_text()
    for name in debate.__all__:
        assert getattr(debate, name).__doc__ and re.search(rf"`debate\.{name}\b", reference), name


def test_what_is_imported_is_declared():
    def plain(name):
        return re.match(r"[\w.-]*", name)[0].lower().replace("_", "-")

    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    extras = [lines for extra, lines in setup["options.extras_require"].items() if extra != "dev"]
    declared = {plain(line) for lines in [setup["options"]["install_requires"], *extras] for line in lines.splitlines()}
    imported = {name.partition(".")[0] for package in PACKAGES for name in imports(package)}
    providers = packages_distributions()
    foreign = imported - set(PACKAGES) - sys.stdlib_module_names
    assert foreign and [name for name in foreign if not declared & set(map(plain, providers.get(name, [name])))] == []


def module_name(file):
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def import_graph(files):
    """Maps each module to those that it imports, also inside functions and for type checking alone."""
    modules = {module_name(file): file for file in files}
    graph = {}
    for module, file in modules.items():
        names = {name if name in modules else name.rpartition(".")[0] for name in imports_of(file)}
        graph[module] = names & modules.keys() - {module}
    return graph


@pytest.mark.parametrize("package", PACKAGES)
def test_no_files_import_each_other_in_a_cycle(package):
    # The library is written as a user's protocols are, against the public names, which load it by name.
    files = [file for file in (ROOT / package).rglob("*.py") if not file.is_relative_to(ROOT / LIBRARY)]
    graph = import_graph(files)
    assert any(graph.values())
    TopologicalSorter(graph).prepare()  # raises CycleError, which names the files


def test_no_two_files_of_debate_have_one_name():
    names = Counter(file.name for file in (ROOT / "debate").rglob("[!_]*.py"))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("folder", ["running", "protocols"])
def test_the_default_topology_is_not_written_again(folder):
    repeated = re.compile(r'topology.*"full"', re.I)
    files = [file for file in (ROOT / "debate" / folder).rglob("*.py") if not file.is_relative_to(ROOT / LIBRARY)]
    assert files and [file.name for file in files if repeated.search(file.read_text())] == []

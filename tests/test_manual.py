"""The manual's commands, links and Python examples hold.

The tutorial, the queries and the examples that relax are run beside the tests of their subjects.
"""

import re
import shlex
from pathlib import Path

import pytest
from support import shared
from typer.main import get_command

from catflow.cli.main import app
from catflow.core.paths import bundled

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def commands(page):
    """The words after `catflow`. `jf submit` has the options of `catflow run`."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        for part in re.findall(r"(?:^|&& |srun )(?:catflow|jf (?=submit))([^&#>|]*)", line):
            words = shlex.split(part)
            yield ["run", *words[1:]] if words[0] == "submit" else words


def test_every_command_has_the_options_and_the_recipe_that_the_manual_gives_it():
    every = [words for page in PAGES for words in commands(page)]
    assert len(every) > 50
    for words in every:
        command = get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts}
        assert {word.partition("=")[0] for word in words if word.startswith("-")} <= known
        if command.name in ("run", "train", "generate") and "." not in words[0]:
            assert (bundled("workflows") / f"{words[0]}.yaml").exists()


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_example_of_dm21_runs(monkeypatch):
    monkeypatch.setenv("CATFLOW_DATA", str(shared("dm21").parent))
    names = {}
    exec(blocks(ROOT / "docs/functionals.md", "python")[0], names)
    assert names["on_b3lyp"] - 0.01 < names["own"] < names["on_b3lyp"]


def test_the_example_of_a_table_of_reactions_is_read(cli):
    Path("reactions.csv").write_text(blocks(ROOT / "docs/functionals.md", "csv")[0])
    molecules = {"h": ("H", 2), "h2": ("HH", 1), "o2": ("OO", 3), "h2o": ("HOH", 1)}
    for name, (symbols, multiplicity) in molecules.items():
        atoms = "".join(f"{symbol} 0 0 {z}\n" for z, symbol in enumerate(symbols))
        Path(f"{name}.xyz").write_text(f"{len(symbols)}\n0 {multiplicity}\n{atoms}")
    plan = cli("run", "benchmark_functionals", "--dataset", "reactions.csv", "--dry-run")[1]
    assert "2 reactions and 4 species" in plan


def test_the_example_of_shards_runs():
    names = {}
    exec(blocks(ROOT / "docs/data.md", "python")[0], names)
    assert 0 < len(names["ShardSet"](names["shards_of"](["small"]))) <= len(names["systems"])

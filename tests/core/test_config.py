from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catflow.campaigns.studies.interface import STUDIES
from catflow.campaigns.studies.validation.recipe import load_recipe
from catflow.core.config import build, parse_changes, read_recipe
from catflow.core.errors import InputError
from catflow.core.paths import bundled, replacing, safe_name
from catflow.generation.generate import GenerateRecipe
from catflow.training.finetune import FinetuneRecipe
from catflow.training.recipe import TrainRecipe


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("qe.ecutwf=60", "qe: unknown key 'ecutwf'; did you mean 'ecutwfc'"),
        ("relx.fmax=1", "unknown key 'relx'; did you mean 'relax'"),
        ("qe.ecutwfc=high", "qe.ecutwfc: .*valid number.*'high'"),
        ("qe.ecutwfc=true", "qe.ecutwfc: .*valid number"),
        ("qe.mixing_beta=7", "mixing_beta is a fraction"),
        ("name=2027-13-01", "not valid YAML"),
        ("qe.ecutwfc=-3", "ecutwfc must be above zero"),
        ("qe.ecutwfc=450", "looks like eV"),
        ("qe.preset=corse", "did you mean 'coarse'"),
        ("qe.preset.name=x", "preset is a value"),
        ("qe=coarse", "expected keys"),
        ("sample=0", "sample must be above zero"),
        ("qe.ecutwfc", "expected KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_named(assignment, message):
    with pytest.raises(InputError, match=message):
        load_recipe("relax_and_validate", parse_changes([assignment]))


def test_a_recipe_as_an_editor_saves_it():
    text = "qe:\r\n  preset: coarse\r\n  conv_thr: 1e-7\r\nname: Å\r\nsample: '3'\r\nids: [12]\r\n"
    Path("mine.yaml").write_text(text, encoding="utf-8-sig", newline="")
    recipe = load_recipe("mine.yaml", {})
    assert (recipe.qe.conv_thr, recipe.qe.ecutwfc, recipe.name) == (1e-7, 30, "Å")
    assert (recipe.sample, recipe.ids) == (3, ["12"])
    assert recipe.qe.preset == "coarse conv_thr=1e-07"


@pytest.mark.parametrize("text", ["sample: 1\nsample: 2", "qe: [", "- a"])
def test_a_broken_recipe_names_its_file(text):
    Path("mine.yaml").write_text(text)
    with pytest.raises(InputError, match=r"^mine\.yaml: "):
        load_recipe("mine.yaml", {})


@pytest.mark.parametrize("name", sorted(p.stem for p in bundled("workflows").glob("*.yaml")))
def test_every_bundled_recipe_loads(name, cli):
    if "experiment" in read_recipe(name, {}):
        assert cli("run", name, "--dry-run")[0] == 0
        return
    if study := read_recipe(name, {}).get("study"):
        assert import_module(f"catflow.campaigns.studies.{STUDIES[study][0]}.recipe").load_recipe(
            name, {}
        )
        return
    kinds = {"generate": GenerateRecipe, "train": TrainRecipe, "finetune": FinetuneRecipe}
    kind = kinds.get(name.split("_")[0])
    assert build(kind, read_recipe(name, {}), name) if kind else load_recipe(name, {})


@given(st.text(), st.text())
def test_ids_become_distinct_harmless_file_names(first, second):
    name = safe_name(first)
    assert Path(name).name == name
    assert not name.startswith((".", "-"))
    assert (name == safe_name(second)) == (first == second)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def interrupted():
        with replacing(tmp_path / "result") as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "result").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

import re
import subprocess
import sys
from pathlib import Path

import ase.io
import pytest
from support import adslab, catflow_command, fixed_indices

from catflow.core.paths import home_dir
from catflow.relaxation import api


def test_relax_keeps_order_tags_and_constraints_and_exits_with_1_on_a_failure(cli):
    inputs = [adslab("CO", "Cu", "2x2", fixed_layers=2), adslab("H"), adslab("O", "Pt", "2x1")]
    inputs[0].info["note"] = "mine"
    inputs[1].positions[-1] = inputs[1].positions[0]
    ase.io.write("in.extxyz", inputs)
    assert cli("relax", "in.extxyz", "-o", "new/out.extxyz") == (
        1,
        "new/out.extxyz: 2 converged, 1 failed\n",
    )
    outputs = ase.io.read("new/out.extxyz", ":")
    assert [(a.info["id"], a.info["status"]) for a in outputs] == [
        ("in-0", "converged"),
        ("in-1", "failed"),
        ("in-2", "converged"),
    ]
    assert outputs[0].info["steps"] > 0 < outputs[0].info["fmax"] < 0.03
    assert outputs[0].info["note"] == "mine"
    for start, end in zip(inputs, outputs, strict=True):
        assert end.numbers.tolist() == start.numbers.tolist()
        assert end.get_tags().tolist() == start.get_tags().tolist()
        assert fixed_indices(end) == fixed_indices(start)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            "relax exotic.traj -o out.xyz",
            "exotic.traj: structure exotic: the potential was not trained on Cf",
        ),
        (
            "run relax_and_validate --dataset exotic.traj",
            "exotic.traj: structure exotic: the potential was not",
        ),
        (
            "run demo --potential absent_package:Model",
            "potential absent_package:Model: the package absent_package is missing",
        ),
        ("relax slab.traj -o slab.traj", "slab.traj: this is an input"),
        ("relax slab.traj -o out.cif", "out.cif: the output must end in"),
        (
            "relax slab.traj -o out.xyz --protocol two-stage",
            "unknown protocol 'two-stage'; did you mean",
        ),
        (
            "run relax_and_validat --dataset mini",
            "unknown recipe 'relax_and_validat'; did you mean",
        ),
        ("run demo --id CO_Pt11", "mini: unknown structure 'CO_Pt11'; did you mean 'CO_Pt111'"),
        (
            "inputs qe slab.traj -o out --set ecutwfc=40",
            "unknown key 'ecutwfc'; did you mean 'qe.ecutwfc'",
        ),
        ("table", "there are no campaigns in"),
    ],
)
def test_bad_input_gets_one_line_and_exit_code_2_before_any_work(command, message):
    exotic = adslab()
    exotic.symbols[0] = "Cf"
    ase.io.write("exotic.traj", exotic)
    ase.io.write("slab.traj", adslab())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = catflow_command(*command.split())
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert result.stderr.startswith(f"error: {message}")
    assert not home_dir().exists()
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_relax_in_chunks_keeps_the_order_and_tells_equal_ids_apart(cli, monkeypatch):
    monkeypatch.setattr(api, "BATCHES_AT_ONCE", 0.1)
    inputs = [adslab(name) for name in ("H", "O", "CO", "OH", "C")]
    for atoms in inputs:
        atoms.info["id"] = "same"
    ase.io.write("in.extxyz", inputs)
    emt = "--potential=ase.calculators.emt:EMT"
    assert cli("relax", "in.extxyz", "-o", "out.traj", emt, "--max-steps=1")[0] == 0
    outputs = ase.io.read("out.traj", ":")
    assert [atoms.info["id"] for atoms in outputs] == [f"same-{index}" for index in range(5)]
    assert [str(atoms.symbols) for atoms in outputs] == [str(atoms.symbols) for atoms in inputs]


def test_the_python_examples_of_the_readme_and_the_relaxation_page_run():
    root, names = Path(__file__).parents[2], {}
    pages = (root / "README.md").read_text() + (root / "docs" / "relaxation.md").read_text()
    for example in re.findall(r"```python\n(.*?)```", pages, re.DOTALL):
        exec(example, names)
        assert [atoms.info["status"] for atoms in names["relaxed"]] == ["converged"] * 6


def test_the_demos_plan(cli):
    code, plan = cli("run", "demo", "--dry-run")
    assert code == 0
    for part in (
        "6 of mini",
        "starter: a small model, meant for trying things out",
        "force MAE",
        "preset coarse",
        "6 relaxations and 12 DFT calculations",
    ):
        assert part in plan


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("catflow.cli.main", "jax jobflow ase pymongo"),
        ("catflow.cli.jf", "jax ase fireworks"),
        ("catflow.campaigns.status, catflow.campaigns.collect", "jax jobflow"),
        ("catflow.campaigns.planner", "jax"),
        ("catflow.training.train, catflow.relaxation.api", "jobflow pymongo pydantic typer"),
    ],
)
def test_heavy_libraries_load_only_where_they_are_needed(module, heavy):
    code = f"import sys, {module}; print(*(m for m in sys.argv[1:] if m in sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, *heavy.split()], text=True) == "\n"

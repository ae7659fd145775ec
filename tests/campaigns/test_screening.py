"""Whole screenings. VASP's stand-in and EMT agree, so the potential's order is DFT's."""

import csv
import json
import re
import shlex
from pathlib import Path

import ase.build
import ase.io
import fake_vasp
import pytest
from engines import Runner
from fireworks import FWorker, LaunchPad
from fireworks.core.rocket_launcher import launch_rocket
from jobflow import run_locally
from support import CHEAP_QE, table_row

import catflow
from catflow.analysis.screening.candidates import Rules
from catflow.campaigns.drafts import draft_campaigns
from catflow.cli.launch import submit
from catflow.core.config import read_yaml
from catflow.core.errors import InputError
from catflow.core.paths import home_dir
from catflow.dft.qe.settings import qe_settings
from catflow.flows.dft import SinglePointMaker
from catflow.flows.relax import RelaxMaker
from catflow.structures.gases import Gases

pytestmark = pytest.mark.filterwarnings("ignore:POTCAR data")

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"
EMT = "ase.calculators.emt:EMT"
FEW = (f"--potential={EMT}", "--set=screen.top_k=1", "--set=screen.random_sites=0")
STAND_IN = ("--set=validate.code=vasp", "--set=validate.continuation=native")
SCREEN = ("run", "screen_adsorption", "--dataset=slab.extxyz", "--adsorbate=H", *FEW)
NAME = "<b>=Cu $x$"


@pytest.fixture
def vasp(tmp_path, monkeypatch):
    fake_vasp.use(tmp_path / "vasp", monkeypatch)
    preset = {"ENCUT": 450, "PREC": "Accurate", "LASPH": True, "kpoint_rule": "reciprocal"}
    differing = dict.fromkeys(["ISMEAR", "SIGMA", "LDIPOL"])  # between a slab and a molecule
    monkeypatch.setenv("FAKE_VASP_EXPECT", json.dumps(preset | differing))


@pytest.fixture
def slab():
    """Its normal is x, and its name is fit for no page, path or spreadsheet."""
    atoms = ase.build.fcc111("Cu", (1, 1, 3), vacuum=7, periodic=True)
    atoms.rotate("z", "x", rotate_cell=True)
    atoms.cell, atoms.info = atoms.cell[[2, 0, 1]], {"id": NAME}
    atoms.write("slab.extxyz")
    return atoms


def rows(cli, name, *options):
    return json.loads(cli("table", name, "--format=json", *options)[1])


def test_a_failed_candidate_is_replaced_and_references_are_computed_once(
    vasp, slab, store, cli, monkeypatch
):
    assert cli(*SCREEN, "--name=ml", "--set=validate.code=none")[0] == 0
    first, second, *_ = rows(cli, "ml", "--full")
    monkeypatch.setenv("FAKE_VASP", "smearing")
    monkeypatch.setenv("FAKE_VASP_ONLY", first["placement"])
    code, text = cli(*SCREEN, *STAND_IN, "--name=c")
    assert (code, "DFT failed on 1" in text) == (1, True)
    assert table_row(cli, "c")["placement"] == second["placement"]

    monkeypatch.delenv("FAKE_VASP")
    assert cli(*SCREEN, *STAND_IN, "--name=c", "--retry-failed")[0] == 0
    best = table_row(cli, "c")
    assert (best["placement"], best["dft_runs"]) == (first["placement"], 2)
    assert store.summaries.find_one("c")["best"] == [best]
    plan = cli(*SCREEN, *STAND_IN, "--seed=1", "--adsorbate=O", "--dry-run")[1]
    assert "DFT for 1 references and up to 2 candidates" in plan  # H2O is the only new one

    _, minima, references = map(Path, cli("export", "c", "-o", "out")[1].splitlines())
    adslab, (clean, hydrogen) = ase.io.read(minima, 0), ase.io.read(references, ":")
    energies = [atoms.get_potential_energy() for atoms in (adslab, clean, hydrogen)]
    expected = energies[0] - energies[1] - energies[2] / 2
    assert best["adsorption_energy"] == pytest.approx(expected) == adslab.info["adsorption_energy"]
    assert adslab.cell[:] == pytest.approx(slab.cell[:])
    assert (
        len(list(csv.DictReader(Path("out/c.csv").read_text().splitlines()))) == best["placements"]
    )
    page = Path(cli("report", "c")[1].strip()).read_text()
    assert ("1×18×18 k-points, without spin" in page, "cut.thickness" in page) == (True, False)
    assert (page.count("<img"), "<b>" in page, "//" in re.sub('"data:.*?"', "", page)) == (2, 0, 0)


def test_the_plan_names_the_atom_that_binds_and_takes_one_data_set(slab, cli):
    ase.build.molecule("CO").write("mine.xyz")
    assert "*mine by O (atom 0)" in cli(*SCREEN, "--adsorbate=mine.xyz", "--dry-run")[1]
    with pytest.raises(InputError, match="--dataset takes one value"):
        cli(*SCREEN, "--dataset=other.extxyz")


def work_off(cli, engine):
    if engine == "jobflow-remote":
        with Runner(engine):
            return cli("advance", "--watch")
    pad = LaunchPad.from_dict(read_yaml(home_dir() / "fireworks/my_launchpad.yaml"))
    while pad.run_exists():
        while pad.run_exists():
            launch_rocket(pad, FWorker())
        outcome = cli("advance")
    return outcome


@pytest.mark.parametrize("engine", ["fireworks", "jobflow-remote"])
def test_the_queues_finish_a_screening_in_rounds(vasp, slab, projects, store, cli, engine):
    if engine == "jobflow-remote":  # each of its jobs is a process, so it is spared the references
        cli(*SCREEN, *STAND_IN, "--set=relax.max_steps=0", "--set=validate.continuation=none")
    cli("cluster", "init", "--scheduler=shell", "--poll-seconds=1")
    settings = [option.removeprefix("--set=") for option in (*FEW[1:], *STAND_IN)]
    options = {"dataset": ["slab.extxyz"], "adsorbates": ["H"], "potential": EMT, "name": "c"}
    submit("screen_adsorption", engine=engine, assignments=settings, **options)
    assert "provisional" in cli("table", "c")[1]
    assert work_off(cli, engine)[0] == 0
    best, jobs = table_row(cli, "c"), store.attempts.distinct("job", {"campaign": "c"})
    assert (len(jobs), best["warnings"]) == (4 if engine == "fireworks" else 2, None)
    assert best["adsorption_energy"] is not None


def test_the_maker_screens_with_pw_x_in_a_plain_jobflow_flow():
    single_point = SinglePointMaker(dft=qe_settings("adsorption", **CHEAP_QE))
    maker = catflow.ScreenAdsorptionMaker(
        relax_maker=RelaxMaker(potential="ase.calculators.lj:LennardJones", max_steps=0),
        dft_maker=single_point,
        reference_maker=single_point,
        rules=Rules(random_sites=0, top_k=1),
        gases=Gases(box=6),
    )
    flow = maker.make([ase.build.hcp0001("Be", (1, 1, 2), vacuum=4.5)], ["*H"])
    responses = run_locally(flow, create_folders=True, ensure_success=True, log=False)
    outputs = [response.output for own in responses.values() for response in own.values()]
    (result,) = (output for output in outputs if isinstance(output, dict))
    (ranking,) = result["rankings"]
    assert -2 < ranking.best.adsorption_energy < 2
    assert result["structures"][ranking.best.id].numbers == [4, 4, 1]


def test_one_cutoff_serves_the_campaign_and_any_preset_keeps_spin_and_dipole(slab):
    iron = ase.build.bcc110("Fe", (1, 1, 3), vacuum=7)
    iron.info = {}
    ase.io.write("two.extxyz", [slab, iron])
    Path("mine.yaml").write_text("study: screen_adsorption\nadsorbates: H\ndataset: two.extxyz")
    few = {"screen.random_sites": 0, "relax.potential": EMT}
    for changes, cutoffs in (({"sample": 1}, (90, 1080)), ({"qe.preset": "coarse"}, (30, 360))):
        (draft,) = draft_campaigns("mine.yaml", few | changes)
        qe = draft.recipe.qe
        assert (qe.ecutwfc, qe.ecutrho, qe.spin, qe.dipole) == (*cutoffs, "auto", True)
        assert draft.maker.dft_maker.guide == EMT


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--adsorbate=HOO", "unknown adsorbate 'HOO'; did you mean"),
        ("--adsorbate=gone.xyz", "gone.xyz: no such file"),
        ("--miller=11x", "expected indices such as 111"),
        ("--set=cut.width=5", "no effect without --miller"),
        ("--set=screen.topk=2", "did you mean 'top_k'"),
        ("--set=screen.allow=desorbd", "did you mean 'desorbed'"),
        ("--set=gas.sources.O=H20", "unknown gas 'H20'"),
        ("--set=binding=3", "binding"),
        ("--id=Cu", "unknown structure 'Cu'"),
    ],
)
def test_bad_input_is_named_before_any_work(slab, cli, option, cause):
    with pytest.raises(InputError, match=cause):
        cli(*SCREEN, option, "--dry-run")


def test_the_tutorial_runs_with_stand_ins_for_the_costly_parts(vasp, store, cli):
    blocks = re.findall(r"```(python|yaml|sh)\n(.*?)```", TUTORIAL.read_text(), re.S)
    for language, text in blocks:
        if language == "python":
            exec(text, {})
        elif language == "yaml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        for line in text.replace("\\\n", " ").splitlines() if language == "sh" else ():
            program, *words = shlex.split(re.sub(r"--set qe\.\S+", "", line), comments=True)
            if program != "catflow" or words[0] in ("setup", "advance"):
                continue
            if words[0] == "run" and "--dry-run" not in words:
                words += FEW if "validate.code=none" in words else (*FEW, *STAND_IN)
                words += ["--set=relax.max_steps=0", "--set=validate.fmax=10"]
            assert cli(*words)[0] == 0, line
    assert [row["adsorption_energy"] is not None for row in rows(cli, "first")] == [True, True]

"""`benchmark_functionals`, with real PySCF on hydrogen."""

import csv
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyscf
import pytest
from ase.units import Hartree
from engines import ENGINES, Runner
from jobflow import run_locally
from servers import one_node_slurm
from support import shared, write_reactions

import catflow
from catflow.analysis.functionals import figures, tables
from catflow.analysis.functionals.benchmark import KCAL_PER_MOL, Benchmark, Outcome
from catflow.cli.launch import submit
from catflow.core.errors import InputError
from catflow.dft.molecular import calculation
from catflow.dft.molecular.functionals import dispersion, molecule
from catflow.dft.molecular.settings import MolecularSettings
from catflow.dft.molecular.strategies import ladder
from catflow.structures.species import Reaction

SETTINGS = ["functional=pbe", "pyscf.basis=6-31g", "pyscf.grid=0"]
RUN = ("run", "benchmark_functionals", "--dataset=reactions.csv", *(f"--set={s}" for s in SETTINGS))
TABLE = "name,reaction,reference\n<b>,h2 -> 2 h,109.5\n=ion,h2+ + h2 -> h2+ + 2 h,109.5\n"


def records(cli, *arguments):
    return json.loads(cli("table", *arguments, "--format=json")[1])


def test_a_campaign_gives_pyscfs_energies_and_computes_each_species_once(store, cli):
    write_reactions(f"{TABLE}ion,h2 -> h2+,\n")
    assert cli(*RUN, "--name=c")[0] == 0
    assert (
        store.results.count_documents({}) == store.database["species"].count_documents({}) * 3 == 9
    )

    def energy(atom, spin, xc, density_of):
        own = pyscf.M(atom=atom, spin=spin, basis="6-31g", verbose=0)
        methods = [own.KS(xc=name).density_fit("def2-universal-jkfit") for name in (xc, density_of)]
        for method in methods:
            method.grids.level = 0
        return methods[0].energy_tot(methods[1].run().make_rdm1()) * Hartree / KCAL_PER_MOL

    found = {(r["method"], r["dispersion"]): r for r in records(cli, "c") if r["subset"] != "whole"}
    assert len(found) == 8
    for pair in [("B3LYP", "B3LYP"), ("PBE", "B3LYP"), ("PBE", "PBE"), ("B3LYP", "PBE")]:
        error = 2 * energy("H", 1, *pair) - energy("H 0 0 0; H 0 0 0.74", 0, *pair) - 109.5
        plain, corrected = (found["@".join(pair), flag] for flag in (False, True))
        assert (plain["n"], plain["mean_signed"]) == (2, pytest.approx(error, abs=1e-3))
        assert 0.01 < corrected["mean_signed"] - plain["mean_signed"] < 0.2

    assert "Reused         3 results" in cli(*RUN, "--set=functional=tpss", "--dry-run")[1]
    assert "2 species" in cli(*RUN, "--id=ion", "--dry-run")[1]
    page = Path(cli("report", "--figures=svg")[1].strip()).read_text()
    assert "&lt;b&gt;" in page
    assert "reaction energies in kcal/mol" in page
    assert "<b>" not in page
    with Path(cli("export")[1].splitlines()[1]).open() as file:
        assert {line["name"] for line in csv.DictReader(file)} == {"<b>", "'=ion", "ion"}


def test_a_proton_has_no_energy_and_a_reference_can_be_corrected(store, cli):
    Path("p.xyz").write_text("1\n1 1\nH 0 0 0\n")
    for reference in (3136, 313.6):
        write_reactions(f"name,reaction,reference\nion,h -> p,{reference}\n")
        code, printed = cli(*RUN, "--set=functional=wB97X", "--name=c")
    assert code == 0
    assert store.results.count_documents({}) == 6
    assert "D3(BJ) has no parameters for WB97X." in printed
    assert [r["mae"] < 5 for r in records(cli, "c")] == [True] * 9
    assert cli("report")[0] == 0


def test_dispersion_goes_by_the_functional_and_not_by_its_spelling():
    h2 = catflow.Species("h2", ["H", "H"], [[0, 0, 0], [0, 0, 0.74]])
    assert dispersion(h2, "PBE1PBE") == dispersion(h2, "PBE0") != dispersion(h2, "PBE")
    assert dispersion(h2, "PBE,PBE") == dispersion(h2, "PBE") < 0
    assert dispersion(h2, "DM21") == dispersion(h2, "B3LYP") < 0


def test_dm21_runs_in_the_recipe_with_its_heat_maps(store, cli, monkeypatch):
    monkeypatch.setenv("CATFLOW_DATA", str(shared("dm21").parent))
    write_reactions(TABLE)
    assert cli(*RUN, "--set=functional=dm21", "--set=show=[h2]")[0] == 0
    assert {r["method"] for r in records(cli)} >= {"DM21@B3LYP", "DM21@DM21", "B3LYP@DM21"}
    assert "weighted by ρ^(4/3)" in Path(cli("report")[1].strip()).read_text()


@pytest.mark.parametrize("engine", ENGINES)
def test_it_runs_on_the_engines_with_a_queue(projects, store, cli, engine):
    write_reactions(TABLE)
    cli("cluster", "init", "--scheduler=shell", "--poll-seconds=1")
    settings = [*SETTINGS, "self_consistent=false"]
    submit("benchmark_functionals", dataset=["h2.xyz"], assignments=settings, engine=engine)
    with Runner(engine):
        assert cli("advance", "--watch")[0] == 0
    (species,) = records(cli)
    assert species["e_on_baseline"] == pytest.approx(-1.16 * Hartree, abs=0.1)


def test_pyscf_plans_with_the_memory_that_slurm_granted(monkeypatch):
    Path("job.py").write_text(
        f"#!{sys.executable}\n"
        "from catflow.dft.molecular.calculation import Calculation, MolecularSettings, Species\n"
        "helium = Calculation(Species('He', ['He'], [[0, 0, 0]]), MolecularSettings())\n"
        "print(helium.fitting.max_memory)"
    )
    monkeypatch.delenv("PYSCF_MAX_MEMORY", raising=False)
    with one_node_slurm(monkeypatch):
        for option, expected in [("--ntasks=2", 0.8 * 3000), ("--mem=1000", 0.8 * 1000)]:
            subprocess.run(["sbatch", "--wait", "--output=out", option, "job.py"], check=True)
            assert float(Path("out").read_text()) == expected


def test_a_ladder_that_fails_is_a_result_and_a_baseline_that_fails_is_a_failure(
    store, cli, monkeypatch
):
    write_reactions(TABLE)
    cli(*RUN, "--set=self_consistent=false")
    short = {name: replace(strategy, max_cycles=0) for name, strategy in ladder("damped").items()}
    monkeypatch.setattr(calculation, "ladder", lambda _: short)
    code, printed = cli(*RUN, "--name=c")
    assert code == 0
    assert "PBE did not converge for 2 species, in 2 reactions" in printed
    assert {r["subset"] for r in records(cli, "c")} == {"whole"}
    monkeypatch.setattr(calculation, "FIRST_TRY", short)
    monkeypatch.setattr(calculation, "Minimiser", lambda: short["A"])
    assert cli(*RUN, "--name=d", "--set=pyscf.grid=1")[0] == 1
    assert "2 failed in baseline SCF: B3LYP did not converge" in cli("status", "d")[1]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--set=pyscf.basis=def2-QZVX", "species 'h2': PySCF has no basis 'def2-QZVX' for H"),
        ("--set=pyscf.basis=mine.nw", "must be the name of one"),
        ("--set=functional=B3LPY", "unknown functional 'B3LPY'"),
        ("--set=functional=''", "unknown functional ''"),
        ("--set=functional=wB97X-D", "without a dispersion correction of its own"),
        ("--set=functional=b97_3c", "without a dispersion correction of its own"),
        ("--set=functional=SCANL", "Laplacian"),
        ("--set=baseline=dm21", "cannot be DM21"),
        ("--set=pyscf.strategies=AE", "each of ABCD"),
        ("--set=max_atoms=1", "at least 2"),
        ("--set=show=[h3]", "unknown species 'h3'"),
        ("--dataset=tmd6", "did you mean 'tmd60'"),
    ],
)
def test_bad_input_is_refused_before_any_scf(cli, option, message):
    write_reactions(TABLE)
    command = RUN[:2] if option.startswith("--dataset") else RUN
    with pytest.raises(InputError, match=message):
        cli(*command, option)


@pytest.mark.parametrize("basis", ["aug-cc-pVTZ-PP", "def2-mTZVP"])
def test_a_basis_without_its_ecp_is_refused(basis):
    silver = catflow.Species("Ag", ["AG"], np.zeros((1, 3)), unpaired=1)
    assert molecule(silver, "def2-TZVP").nelectron == 19
    with pytest.raises(InputError, match="needs an ECP"):
        molecule(silver, basis)


def test_a_subset_is_declared_as_our_own(cli, monkeypatch):
    monkeypatch.setenv("CATFLOW_DATA", str(shared("tmc151").parent))
    plan = cli("run", "benchmark_functionals", "--dataset=mor41", "--set=max_atoms=20", "--dry-run")
    assert "catflow's own subset of its 41, of up to 20 atoms" in plan[1]


def test_the_maker_composes_with_jobflow():
    settings = MolecularSettings("6-31g", grid=0)
    maker = catflow.BenchmarkFunctionalsMaker(functional="hf", settings=settings)
    flow = maker.make([catflow.Species("H", ["H"], [[0, 0, 0]], unpaired=1)])
    result = run_locally(flow, ensure_success=True, log=False)[
        flow.output["H"]["self_consistent"].uuid
    ]
    assert result[1].output.energy / Hartree == pytest.approx(-0.49823, abs=1e-4)


def test_the_papers_table_and_beeswarm_show_what_did_not_converge():
    def outcome(name, symbols, strategy):
        energies = dict.fromkeys(("e_baseline", "e_on_baseline"), 0.0)
        energies["e_self_consistent"] = strategy and 0.0
        ends = {"strategy": strategy, "converged": bool(strategy)}
        return Outcome(id=name, status="done", symbols=symbols, **energies, **ends)

    species = [("Cr", ["Cr"], "A"), ("CrO", ["O", "Cr"], None), ("ScH", ["Sc", "H"], "B")]
    reactions = [Reaction("a", {"CrO": -1, "Cr": 1}, 2.0), Reaction("b", {"ScH": 1}, -4.0)]
    outcomes = {own[0]: outcome(*own) for own in species}
    b = Benchmark("c", "mine", "basis", "B3LYP", "DM21", True, reactions, outcomes)
    table = tables.convergence_table(b)
    assert table.headers == ["element", "atom", "H", "O"]
    assert table.lines == [["Sc", "", "B", ""], ["Cr", "A", "", "x"]]
    maes = {(e.method, e.subset): e.mae for e in b.statistics()}
    assert (maes["DM21@B3LYP", "whole"], maes["DM21@DM21", "converged"]) == (3, 4)
    swarms = next(figures.error_plots(b)).figure.axes[1].collections[::2]
    assert np.array(swarms[2].get_offsets())[:, 1].tolist() == [50, 4]

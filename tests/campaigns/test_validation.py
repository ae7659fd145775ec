"""What DFT does in a campaign: continuations, computed references, VASP, or nothing at all."""

from dataclasses import replace
from pathlib import Path

import ase.io
import bson
import fake_vasp
import numpy as np
import pytest
from support import CHEAP_QE, TINY, adslab, table_row, tiny_adslab, write_tiny_dataset

from catflow.analysis.comparison import energy_difference
from catflow.campaigns.labels import dft_results
from catflow.core.errors import CatflowError, InputError
from catflow.core.paths import home_dir
from catflow.dft.qe import pseudopotentials
from catflow.dft.qe.settings import qe_settings
from catflow.flows.dft import SinglePointMaker
from catflow.flows.packing import pack
from catflow.flows.pairing import compare
from catflow.flows.relax import RelaxMaker
from catflow.structures.convert import from_atoms
from catflow.structures.geometry import max_force
from catflow.structures.system import Energy

EMT = "--potential=ase.calculators.emt:EMT"
RUN = ("run", *TINY, EMT, "--name=c", "--set=qe.conv_thr=1e-7", "--set=validate.fmax=0.1")
RESTLESS = """
import numpy as np
from ase.calculators.calculator import Calculator
class Restless(Calculator):
    implemented_properties = ["energy", "forces"]
    start, noise = None, np.random.default_rng(0)
    def calculate(self, atoms, *_):
        self.start = atoms.get_positions() if self.start is None else self.start
        forces = 10 * (self.start - atoms.positions) + self.noise.normal(size=self.start.shape)
        self.results = {"energy": forces.sum(), "forces": forces}
"""


def comparison(store):
    return store.database["comparisons"].find_one()


def write_bare():
    atoms = tiny_adslab("bare")
    del atoms.arrays["pos_relaxed"]
    ase.io.write("tiny.extxyz", atoms)


def test_a_guided_continuation_reaches_the_minimum_of_a_full_dft_relaxation(store, cli):
    write_bare()
    code, table = cli(*RUN, "--set=validate.continuation=guided", "--set=reference=dft")
    found = comparison(store)
    assert (code, found["status"]) == (0, "compared")
    assert abs(found["delta_e"]) < 1e-3 < found["energy_gained"]
    assert min(found["dft_steps"], found["reference_dft_steps"]) > 1
    assert "DFT steps" in table
    for label in dft_results(store, ["c"]):  # at the end of each relaxation, and not at its start
        assert max_force(label.forces, label.fixed) < 0.1 < found["dft_fmax"]
        assert np.linalg.norm(label.positions[1] - label.positions[0]) < 0.85
    assert not list(home_dir().rglob("charge-density*"))


def test_a_continuation_out_of_steps_has_failed_and_goes_on_with_more(store, cli):
    write_bare()
    native = (*RUN, "--set=validate.continuation=native")
    assert cli(*native, "--set=validate.max_steps=1")[0] == 1
    assert "still above 0.1 eV/Å" in cli("status")[1]
    assert cli(*native, "--retry-failed")[0] == 0
    assert (comparison(store)["status"], table_row(cli, "c")["n_failed"]) == ("no_reference", 0)
    assert comparison(store)["energy_gained"] > 0


@pytest.mark.filterwarnings("ignore:POTCAR data")
def test_one_setting_swaps_the_code_of_a_campaign(store, cli, monkeypatch, tmp_path):
    vasp = ("run", "demo", "--id=H_Cu111", EMT, "--set=validate.code=vasp")
    with pytest.raises(InputError, match="VASP was not found"):
        cli(*vasp)
    assert store.outputs.count_documents({}) == 0
    with pytest.raises(InputError, match=r"add --set validate\.code=vasp"):
        cli("run", "demo", "--set=vasp.incar.ENCUT=400")
    fake_vasp.use(tmp_path / "vasp", monkeypatch)
    assert cli(*vasp, "--set=validate.continuation=native", "--set=relax.max_steps=1")[0] == 0
    assert (table_row(cli, "demo")["dft"], table_row(cli, "demo")["n"]) == ("VASP oc20", 1)
    assert comparison(store)["dft_steps"] > 1


def test_unlike_energies_are_never_subtracted(monkeypatch):
    system = from_atoms(tiny_adslab("a"))
    relaxer = RelaxMaker(potential=EMT.partition("=")[2], max_steps=0)
    (relaxation,) = relaxer.make.original(relaxer, [pack(system)]).relaxations
    maker = SinglePointMaker(dft=qe_settings(**CHEAP_QE))
    predicted, reference = (maker.make.original(maker, pack(system), r) for r in (relaxation, None))
    results = {"relaxation": relaxation, "predicted": predicted, "reference": reference}
    assert compare(system, results).status == "compared"

    other = pseudopotentials.rows_for(["H"])["H"]._replace(md5="0" * 32)
    reference.hamiltonian = replace(
        maker.dft.plan(system), pseudopotentials={"H": other}
    ).hamiltonian
    found = compare(system, results)
    assert (found.status, found.delta_e) == ("failed", None)
    assert "different DFT settings" in found.reason
    with pytest.raises(CatflowError, match="cannot be subtracted"):
        energy_difference(Energy(-300, "total", "same"), Energy(-1, "adsorption", "same"))


def test_a_long_trajectory_of_a_large_slab_stays_out_of_the_database(store, cli):
    atoms = adslab(name="H", cell="2x2", layers=7).repeat((4, 2, 1))
    atoms = atoms[np.argsort(atoms.numbers != 29, kind="stable")[:225]]
    ase.io.write("large.extxyz", atoms)
    Path("model.py").write_text(RESTLESS)
    options = ("--dataset=large.extxyz", "--potential=model.py:Restless")
    assert cli("run", "paper_energy_trace", *options)[0] == 0
    result = store.results.find_one()
    frames = ase.io.Trajectory(result["trajectory"])
    assert (len(frames), len(frames[-1]), result["trace"][-1][0]) == (1001, 225, 1000)
    assert frames[-1].positions == pytest.approx(np.array(result["structure"]["positions"]))
    for collection in (store.results, store.outputs, store.members, store.structures):
        assert len(bson.encode(collection.find_one())) < 100_000


def test_variants_are_campaigns_that_share_their_references(store, cli):
    write_tiny_dataset(1)
    Path("two.yaml").write_text("variants: {0: {relax.max_steps: 0}, one: {relax.max_steps: 1}}")
    options = ("run", "two.yaml", TINY[1], *TINY[3:], EMT, "--name=c")
    assert cli(*options)[0] == 0
    assert [table_row(cli, name)["median_steps"] for name in ("c-0", "c-one")] == [0, 1]
    assert store.results.count_documents({"kind": "single_point"}) == 3
    with pytest.raises(InputError, match=r"its variants set relax\.max_steps"):
        cli(*options, "--set=relax.max_steps=5")

"""VASP's settings and input files, and the parser on real output."""

import json
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase.build import molecule
from fake_vasp import read_incar
from jobflow import Maker
from monty.json import MontyDecoder, jsanitize
from monty.serialization import loadfn
from support import adslab, fixed_indices, shared

from catflow.core.errors import InputError
from catflow.dft.vasp.inputs import Relaxation, input_files
from catflow.dft.vasp.settings import VaspSettings, vasp_settings
from catflow.structures.convert import as_given, from_atoms


def planned(system=None, **changes):
    return vasp_settings(**changes).plan(system or from_atoms(adslab()))


def test_inputs_equal_those_recorded_in_real_trajectories():
    paths = sorted(shared("oc20/trajectories").glob("*.traj"))
    assert paths
    for path in paths:
        atoms = ase.io.read(path, 0)
        recorded, system = atoms.calc.parameters, from_atoms(atoms)
        files = input_files(system, planned(system), Relaxation())
        incar = read_incar(files["INCAR"])
        # VASP records ENCUT as ENMAX, Auto as true, and eight decimals. LCHARG only writes a file.
        assert (incar.pop("LREAL"), recorded["lreal"]) == ("Auto", True)
        assert incar.pop("SYMPREC") == pytest.approx(recorded["symprec"], abs=5e-9)
        incar |= {"ENMAX": incar.pop("ENCUT"), "PREC": incar["PREC"].lower()}
        del incar["LCHARG"]
        assert incar == {name: recorded[name.lower()] for name in incar}
        assert not any(recorded[name] for name in ("ldipol", "ldau", "lhfcalc", "luse_vdw"))
        style, mesh = files["KPOINTS"].splitlines()[2:4]
        mesh, generation = [int(n) for n in mesh.split()], recorded["kpoints_generation"]
        assert (style, mesh) == ("Monkhorst-Pack", generation["divisions"])
        assert generation["shift"] == [0.5 * (n % 2 == 0) for n in mesh]
        masses = [ase.Atom(name.partition("_")[0]).mass for name in files["POTCAR.spec"].split()]
        assert masses == pytest.approx(recorded["pomass"], rel=0.011)


def test_the_potcars_give_the_electron_counts_of_real_trajectories():
    stats = loadfn(pytest.importorskip("pymatgen.io.vasp.inputs").POTCAR_STATS_PATH)["PBE_54"]
    valence = {row["symbol"]: row["ZVAL"] for rows in stats.values() for row in rows}
    slabs = [ase.io.read(path, 0) for path in shared("oc20/trajectories").glob("*.traj")]
    potcar = vasp_settings().potcar
    assert any("_" in potcar(symbol) for atoms in slabs for symbol in atoms.symbols)
    for atoms in slabs:
        electrons = sum(valence[potcar(symbol)] for symbol in atoms.symbols)
        assert electrons == atoms.calc.parameters["nelect"]


def test_the_parser_reads_real_output_whole_or_cut_short():
    pytest.importorskip("atomate2")
    from catflow.dft.vasp.outputs import departures, read_run

    path = shared("vasp/Ir12Re4_vasprun.xml")
    atoms, run = ase.io.read(path), read_run(path)
    (step,) = run.steps
    assert step.converged
    assert step.energy == atoms.get_potential_energy(force_consistent=True)
    assert step.energy != atoms.get_potential_energy()
    np.testing.assert_allclose(step.forces, atoms.get_forces(apply_constraint=False))
    np.testing.assert_allclose(step.positions, atoms.positions, atol=1e-9)
    assert run.version.startswith("5.4.4")
    system = as_given(atoms, "IrRe", "")
    own = replace(planned(system, incar={"SIGMA": 0.1}), mesh=(4, 4, 1))
    assert departures(run, own) == []
    other = planned(system, incar={"LREAL": False, "GGA": "PE"}, potcars={"Re": "Re_pv"})
    assert [line.split(" w")[0] for line in departures(run, other)] == [
        *("GGA", "SIGMA", "LREAL", "the mesh", "the POTCARs")
    ]
    text, cut = path.read_text(), Path("vasprun.xml")
    for end in (0, 100, text.index("<atominfo>"), text.index("</calculation>")):
        cut.write_text(text[:end])
        assert read_run(cut) is None
    cut.write_text(text[: text.index('<structure name="finalpos"')])
    assert read_run(cut).steps[0].energy == step.energy
    cut.write_text(text.replace('"NELM">    60', f'"NELM">{step.scf_iterations}'))
    assert not read_run(cut).steps[0].converged


def test_the_command_keeps_atoms_and_mask_and_needs_no_pymatgen():
    atoms = adslab("CO", "Cu", layers=4, fixed_layers=2)
    atoms.info["id"] = "CO"
    ase.io.write("slab.extxyz", atoms)
    script = (
        "import sys; sys.modules.update(pymatgen=None, atomate2=None)\n"
        "from catflow.cli.main import main; main()"
    )
    arguments = ["inputs", "vasp", "slab.extxyz", "-o", "out", "--set", "vasp.incar.encut=400"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    names = sorted(path.name for path in Path("out/CO").iterdir())
    assert names == ["INCAR", "KPOINTS", "POSCAR", "POTCAR.spec"]
    written = ase.io.read("out/CO/POSCAR")
    assert list(written.symbols) == list(atoms.symbols)
    assert fixed_indices(written) == fixed_indices(atoms) == list(range(8))
    assert from_atoms(written).tags.tolist() == atoms.get_tags().tolist()  # inferred anew
    np.testing.assert_allclose(written.positions, atoms.positions, atol=1e-7)
    assert Path("out/CO/POTCAR.spec").read_text() == "Cu\nC\nO\n"
    incar = read_incar(Path("out/CO/INCAR").read_text())
    assert (incar["ENCUT"], incar["NSW"], incar["NELM"]) == (400, 0, 300)


def test_the_command_writes_a_relaxation_on_request(cli):
    assert cli("inputs", "vasp", "mini@0", "-o", "out", "--relax", "--fmax", "0.05")[0] == 0
    incar = read_incar(next(Path("out").glob("*/INCAR")).read_text())
    assert (incar["NSW"], incar["EDIFFG"], incar["IBRION"]) == (200, -0.05, 2)
    with pytest.raises(InputError, match="add --relax"):
        cli("inputs", "vasp", "mini@0", "-o", "out", "--fmax", "0.05")


@pytest.mark.parametrize(
    ("changes", "in_hamiltonian", "in_convergence"),
    [
        ({"incar": {"ENCUT": 400}}, True, False),
        ({"incar": {"IVDW": 11}}, True, False),
        ({"incar": {"LREAL": None}}, True, False),
        ({"spin": True}, True, False),
        ({"dipole": True}, True, False),
        ({"kpoint_length": 20}, True, False),
        ({"potcars": {"Cu": "Cu_pv"}}, True, False),
        ({"potcar_functional": "PBE_64"}, True, False),
        ({"incar": {"EDIFF": 1e-6}}, False, True),
        ({"incar": {"NCORE": 4}}, False, False),
        ({"incar": {"encut": "350.0", "PREC": "normal", "LASPH": ".FALSE."}}, False, False),
        ({"potcars": {"Pt": "Pt_pv"}}, False, False),
    ],
)
def test_a_key_changes_with_what_matters(changes, in_hamiltonian, in_convergence):
    plain, other = planned(), planned(**changes)
    assert (plain.hamiltonian != other.hamiltonian) == in_hamiltonian
    assert (plain.settings.convergence != other.settings.convergence) == in_convergence


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"spinn": True}, "did you mean 'spin'"),
        ({"incar": {"ISPIN": 2}}, "set `spin: true`"),
        ({"incar": {"ENCUT": 30}}, "looks like Ry"),
        ({"incar": {"ENCUT": None}}, "ENCUT must be a number above zero"),
        ({"incar": {"SIGMA": "nan"}}, "SIGMA must be a number above zero"),
        ({"incar": {"IBRION": 0}}, "optimisers"),
        ({"incar": {"ALGO": "Fast; ISPIN = 2"}}, "incar.ALGO must be"),
        ({"incar": 3}, "vasp: incar"),
        ({"potcars": {"Cu": "Pt"}}, "not a POTCAR of Cu"),
        ({"preset": "oc2"}, "did you mean 'oc20'"),
    ],
)
def test_bad_settings_name_their_cause(changes, words):
    with pytest.raises(InputError, match=words):
        vasp_settings(**changes)


def test_a_preset_file_and_changes_are_laid_over_oc20():
    Path("fine.yaml").write_text("incar: {ENCUT: 500}")
    settings = vasp_settings("fine.yaml", incar={"SIGMA": 0.1, "GGA": "RP"}, spin=True)
    assert settings.preset == "fine incar.SIGMA=0.1 spin=True"
    assert settings.incar == vasp_settings().incar | {"ENCUT": 500, "SIGMA": 0.1}


@dataclass
class SomeMaker(Maker):
    name: str = "some"
    vasp: VaspSettings | None = None


def test_settings_survive_serialisation_in_a_maker():
    settings = vasp_settings(incar={"ENCUT": 400.5, "LASPH": True}, dipole=True)
    stored = json.loads(json.dumps(jsanitize(SomeMaker(vasp=settings).as_dict(), strict=True)))
    assert MontyDecoder().process_decoded(stored["vasp"]) == settings
    parameters = planned().parameters
    assert json.loads(json.dumps(parameters)) == parameters


def test_moments_follow_poscar_and_the_dipole_layer_lies_in_the_vacuum():
    atoms = adslab("CO", "Cu")
    atoms.numbers[1] = 26
    atoms.positions[:, 2] -= atoms.positions[:12, 2].mean()  # the slab now crosses z = 0
    atoms.wrap()
    incar = planned(from_atoms(atoms), spin=True, dipole=True).incar
    assert (incar["ISPIN"], incar["MAGMOM"]) == (2, "11*1 1*4 1*2 1*2")
    assert (incar["LDIPOL"], incar["IDIPOL"], incar["DIPOL"]) == (True, 3, "0.50 0.50 0.00")
    assert "LDIPOL" not in planned(from_atoms(molecule("CO")), dipole=True).incar
    tilted = adslab()
    tilted.cell[2, 0] = 3.0
    with pytest.raises(InputError, match="normal to the surface"):
        planned(from_atoms(tilted), dipole=True)


@pytest.mark.parametrize(("code", "name"), [("vasp", "INCAR"), ("qe", "pw.in")])
def test_an_edited_input_is_replaced_only_by_force(cli, code, name):
    cli("inputs", code, "mini@1", "-o", "out")
    assert cli("inputs", code, "mini@1", "-o", "out")[0] == 0
    (path,) = Path("out").glob(f"*/{name}")
    original = path.read_text()
    path.write_text("edited")
    with pytest.raises(InputError, match=f"{name} exists and differs; --force"):
        cli("inputs", code, "mini", "-o", "out")
    assert (list(Path("out").iterdir()), path.read_text()) == ([path.parent], "edited")
    cli("inputs", code, "mini", "-o", "out", "--force")
    assert path.read_text() == original

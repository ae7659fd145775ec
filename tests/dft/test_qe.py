import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import ase.io
import numpy as np
import psutil
import pytest
from ase import Atoms
from ase.build import fcc111, molecule
from ase.io.espresso import read_fortran_namelist
from ase.units import Bohr, Debye, Hartree
from support import CHEAP_QE, adslab, shared, tiny_adslab

from catflow.core import programs
from catflow.core.allocation import kpoint_pools
from catflow.core.errors import InputError
from catflow.datasets.files import read_systems
from catflow.datasets.listing import list_starts
from catflow.dft.interface import DFTError
from catflow.dft.qe.inputs import plan_calculation
from catflow.dft.qe.outputs import read_report
from catflow.dft.qe.settings import qe_settings
from catflow.structures.convert import from_atoms, to_atoms

SINGLE_POINT = """
import pathlib, ase.io
from catflow.dft.qe.settings import qe_settings
from catflow.structures.convert import from_atoms
system = from_atoms(ase.io.read("slab.traj"))
qe_settings().plan(system).single_point(system, pathlib.Path("run"))
"""


def k_points(path):
    lines = Path(path).read_text().splitlines()
    return [int(word) for word in lines[lines.index("K_POINTS automatic") + 1].split()]


def test_meshes_equal_those_of_the_real_trajectories(cli):
    paths = sorted(shared("oc20/trajectories").glob("*.traj"))
    assert cli("inputs", "qe", *(f"{path}@0" for path in paths), "-o", "inputs") == (
        0,
        "inputs: 20 inputs\n",
    )
    for path in paths:
        mesh = ase.io.read(path, 0).calc.parameters["kpoints_generation"]["divisions"]
        assert k_points(f"inputs/{path.stem}-0/pw.in") == [*mesh, *(int(n % 2 == 0) for n in mesh)]


def test_the_default_input_has_oc20s_physics(cli):
    ase.io.write("slab.traj", adslab())
    cli("inputs", "qe", "slab.traj", "-o", "inputs")
    with Path("inputs/slab/pw.in").open() as file:
        keywords, _ = read_fortran_namelist(file)
    system, electrons = keywords["system"], keywords["electrons"]
    assert (system["input_dft"], system["smearing"], system["nosym"]) == ("rpbe", "mv", True)
    assert system["degauss"] * 13.6057 == pytest.approx(0.2, abs=1e-4)
    assert (system["ecutwfc"], system["ecutrho"]) == (55, 440)
    assert (electrons["mixing_mode"], electrons["mixing_beta"]) == ("local-TF", 0.7)
    assert k_points("inputs/slab/pw.in") == [8, 9, 1, 1, 0, 0]  # the Euclidean norm gives 8 8


def test_the_mesh_follows_the_vacuum_and_the_handedness():
    def plan(atoms):
        return plan_calculation(from_atoms(atoms), qe_settings())

    left_handed, sideways = adslab(cell="2x1"), adslab(cell="2x1")
    left_handed.cell = left_handed.cell[[1, 0, 2]]
    sideways.cell = sideways.cell[[2, 0, 1]]
    assert plan(left_handed).mesh == plan(adslab(cell="2x1")).mesh == (8, 18, 1)
    assert np.linalg.det(plan(left_handed).cell) > 0
    assert plan(sideways).mesh == (1, 8, 18)
    assert plan(molecule("CO")).mesh == (1, 1, 1)


def test_an_element_without_a_pseudopotential_is_named():
    atoms = adslab()
    atoms.symbols[0] = "Pu"
    with pytest.raises(InputError, match="no pseudopotential for Pu"):
        plan_calculation(from_atoms(atoms), qe_settings())


@pytest.mark.parametrize(
    ("ranks", "kpoints", "pools"), [(2, 5, 2), (2, 1, 1), (12, 5, 4), (7, 5, 1)]
)
def test_pools_divide_the_ranks(ranks, kpoints, pools):
    assert kpoint_pools(ranks, kpoints) == pools


def pw(folder, **changes):
    system = from_atoms(tiny_adslab("H2"))
    return qe_settings(**CHEAP_QE | changes).plan(system).single_point(system, Path(folder))


def test_pw_x_on_two_ranks_agrees_with_one_and_with_its_own_log(monkeypatch):
    serial = pw("serial", kpoint_length=8, conv_thr=1e-8)
    monkeypatch.setenv("CATFLOW_RANKS", "2")
    parallel = pw("with space", kpoint_length=8, conv_thr=1e-8)
    logged = ase.io.read("with space/pw.out", format="espresso-out")
    assert "npool     =       2" in Path("with space/pw.out").read_text()
    assert parallel.energy == pytest.approx(serial.energy, abs=1e-5)
    assert parallel.energy == pytest.approx(logged.get_potential_energy(), abs=1e-4)
    assert parallel.forces[1] == pytest.approx(logged.get_forces()[1], abs=1e-4)
    assert parallel.positions == pytest.approx(tiny_adslab("H2").positions, abs=1e-6)
    assert sorted(path.name for path in Path("serial").iterdir()) == ["pw.in", "pw.out", "pw.xml"]

    xml = Path("serial/pw.xml")
    assert read_report(xml).converged[0].energy == serial.energy
    xml.write_bytes(xml.read_bytes()[:-500])
    assert read_report(xml) is None


def test_pw_x_does_not_outlive_a_killed_catflow():
    def running():
        found = psutil.process_iter(["name", "cwd"])
        return [
            p for p in found if p.info["name"] == "pw.x" and str(Path.cwd()) in str(p.info["cwd"])
        ]

    ase.io.write("slab.traj", adslab())  # with the default preset, it takes pw.x many minutes
    process = subprocess.Popen([sys.executable, "-c", SINGLE_POINT])
    while not running():
        assert process.poll() is None
        time.sleep(0.1)
    process.kill()
    process.wait()
    deadline = time.monotonic() + 15
    while running() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not running()


@pytest.mark.parametrize(
    ("atoms", "has_spin"),
    [
        (adslab(), False),
        (adslab("NO"), True),
        (molecule("O2"), True),
        (fcc111("Ni", (1, 1, 3), vacuum=6), True),
    ],
)
def test_automatic_spin_goes_to_molecules_magnets_and_radicals(atoms, has_spin):
    plain, auto = (qe_settings(spin=spin).plan(from_atoms(atoms)) for spin in (False, "auto"))
    assert bool(auto.magnetisation) == (auto.hamiltonian != plain.hamiltonian) == has_spin


def test_opposed_moments_give_an_antiferromagnet():
    energies = []
    for name, moments in {"parallel": [1, 1], "opposed": [1, -1]}.items():
        atoms = Atoms("H2", [(0, 0, 0), (0, 0, 2)], magmoms=moments, cell=(4, 4, 6), tags=[2, 2])
        atoms.pbc = True
        system = from_atoms(atoms)
        calculation = qe_settings(**CHEAP_QE | {"spin": True, "degauss": 0.005}).plan(system)
        energies.append(calculation.relax(system, Path(name), 100, 1).energy)
        log = Path(name, "pw.out").read_text()
    *_, total, absolute = re.findall(r"(?:total|absolute) magnetization += +(\S+)", log)
    assert (float(total), float(absolute) > 1) == (0, True)
    assert energies[1] < energies[0] - 0.05


def test_opposed_moments_survive_pw_xs_input_and_an_export_and_change_a_data_set(cli):
    atoms = fcc111("Ni", (2, 1, 2), vacuum=6)
    atoms.write("parallel.extxyz")
    atoms.set_initial_magnetic_moments([2, -2, 0, -2])
    atoms.info["id"] = "parallel"
    atoms.write("slab.extxyz")
    cli("inputs", "qe", "slab.extxyz", "-o", "spin", "--preset=adsorption")
    cli("inputs", "qe", "slab.extxyz", "-o", "none")
    (system,) = read_systems(["spin/parallel/pw.in"])
    assert from_atoms(to_atoms(system)).spins.tolist() == [1, -1, 0, -1]
    assert "magnetization" not in Path("none/parallel/pw.in").read_text()
    assert list_starts("slab.extxyz").checksum != list_starts("parallel.extxyz").checksum


def test_the_adsorption_presets_mesh_does_not_depend_on_how_a_slab_is_turned():
    atoms = fcc111("Pt", (2, 2, 3), vacuum=6)
    for _ in range(4):
        assert qe_settings("adsorption").plan(from_atoms(atoms)).mesh == (8, 8, 1)
        atoms.rotate(22, "z", rotate_cell=True)
        atoms.cell[2] += atoms.cell[0]


def test_spin_lowers_the_energy_of_a_hydrogen_atom():
    system = from_atoms(Atoms("H", cell=(4, 4, 4), pbc=True, tags=[2]))
    plans = (qe_settings(**CHEAP_QE, spin=spin).plan(system) for spin in (False, True))
    plain, polarised = (plan.single_point(system, Path("run")).energy for plan in plans)
    assert polarised < plain - 0.3
    assert (
        re.findall(r"total magnetization += +(\S+)", Path("run/pw.out").read_text())[-1] == "1.00"
    )


def test_the_dipole_layer_is_in_the_vacuum_whatever_the_adsorbate_and_the_origin():
    def plan(atoms):
        return qe_settings(dipole=True).plan(from_atoms(atoms))

    shifted = adslab()
    shifted.translate((0, 0, -4))
    shifted.wrap()
    assert plan(adslab("CO")).dipole == plan(adslab("H")).dipole
    assert plan(shifted).dipole.clearance(shifted.positions, shifted.cell[:]) > 4
    assert plan(molecule("CO")).dipole is None

    system, calculation = from_atoms(adslab()), plan(adslab())
    lifted = system.at(system.positions + 5.0 * np.outer(system.tags == 2, (0, 0, 1)))
    with pytest.raises(DFTError, match="add vacuum"):
        calculation.single_point(lifted, Path("run"))


def test_the_dipole_correction_takes_away_the_attraction_between_images():
    layer = Atoms("LiH", [(0, 0, 1), (0, 0, 2.6)], cell=(3, 3, 11), pbc=True, tags=[1, 2])
    system, cheap = from_atoms(layer), CHEAP_QE | {"kpoint_length": 3, "conv_thr": 1e-5}
    plans = (qe_settings(**cheap, dipole=dipole).plan(system) for dipole in (False, True))
    plain, corrected = (plan.single_point(system, Path("run")).energy for plan in plans)
    dipole = float(re.findall(r"(\S+) Debye", Path("run/pw.out").read_text())[-1]) * Debye
    attraction = 2 * np.pi * Hartree * Bohr * dipole**2 / layer.get_volume()
    assert attraction > 0.02
    # The images' field also polarises the layer, at most as it would 5 Å of metal.
    assert attraction < corrected - plain < attraction * 11 / (11 - 5)


def test_another_pseudopotential_under_the_same_name_is_refused(tmp_path, monkeypatch):
    copy = Path(shutil.copy(programs.require("sssp") / "H.pbe-rrkjus_psl.1.0.0.UPF", tmp_path))
    copy.write_text(copy.read_text() + " ")
    monkeypatch.setenv("CATFLOW_PSEUDO_DIR", str(tmp_path))
    with pytest.raises(InputError, match="checksum"):
        pw("run")

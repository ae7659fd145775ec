"""DM21 against the original's numbers, and against itself where no download is needed."""

import io
import json

import numpy as np
import pyscf
import pytest
from ase.build import molecule
from ase.units import Hartree, kcal, mol
from scipy.linalg import expm
from support import SHARED, shared

import catflow
from catflow.core.errors import InputError
from catflow.dft.molecular.auxiliary import OMEGAS, Potentials, density_fitting
from catflow.dft.molecular.mean_field import learned
from catflow.dft.molecular.network import parse_weights

KCAL = Hartree / (kcal / mol)
REFERENCES = SHARED / "dm21/reference_energies.json"
SYSTEMS = json.loads(REFERENCES.read_text())["systems"] if REFERENCES.exists() else [None]
WATER, HYDROXYL = "O 0 0 0.1; H 0 0.8 -0.5; H 0.1 -0.7 -0.4", "O 0 0 0; H 0.2 0.3 0.9"


@pytest.fixture
def published(monkeypatch):
    monkeypatch.setenv("CATFLOW_DATA", str(shared("dm21").parent))


@pytest.fixture(scope="module")
def made_up():
    return parse_weights(np.random.default_rng(0).normal(0, 0.1, 401_667))


def build(atom, spin=0, basis="6-31g", **more):
    return pyscf.M(atom=atom, basis=basis, spin=spin, verbose=0, **more)


def of(system):
    return build(system["atom_angstrom"], system["spin_2S"], system["basis"])


def coarse(mf):
    mf.grids.level = 0
    return mf


@pytest.mark.parametrize("system", SYSTEMS, ids=lambda s: s and f"{s['name']}-{s['functional']}")
def test_the_originals_energies_are_met(published, system):
    b3lyp = of(system).KS(xc="b3lypg").run()
    mf = catflow.dm21(b3lyp.mol, system["functional"])
    assert mf.energy_tot(b3lyp.make_rdm1()) == pytest.approx(system["e_dm21_at_b3lyp"], abs=2e-4)
    assert mf.kernel(b3lyp.make_rdm1()) == pytest.approx(system["e_dm21"], abs=2e-4)
    assert mf.converged
    assert mf.spin_square()[0] == pytest.approx(system["s2"], abs=2e-3)


@pytest.mark.parametrize("name", ["H2O", "CuH", "N", "O2"])
def test_the_exact_path_meets_the_originals_potential(published, name):
    stored = np.load(shared(f"dm21/fixed_density/{name}.npz"))
    mf = catflow.dm21(of(next(s for s in SYSTEMS if s["name"] == name)), exact=True)
    mf.grids.coords, mf.grids.weights = stored["coords"], stored["weights"]
    potential = mf.get_veff(dm=stored["dm"])
    assert potential.exc == pytest.approx(stored["exc"], abs=5e-6)
    assert np.abs(potential - stored["v"]).max() < 5e-5


def test_fitting_moves_a_reaction_with_an_ecp_by_under_a_tenth_of_a_kcal(published):
    """2-Iodopropane loses its iodine."""
    propyl = molecule("C3H8")
    outwards = propyl.positions[3] - propyl.positions[0]
    iodine = ("I", propyl.positions[0] + 2.16 * outwards / np.linalg.norm(outwards))
    del propyl[3]
    radical = list(zip(propyl.symbols, propyl.positions, strict=True))
    change = 0
    for sign, atoms, spin in [(-1, [*radical, iodine], 0), (1, radical, 1), (1, [iodine], 1)]:
        own = build(atoms, spin, "def2-svp", ecp={"I": "def2-svp"})
        dm = coarse(own.KS(xc="lda")).density_fit().run(conv_tol=1e-4).make_rdm1()
        fitted, exact = (coarse(catflow.dm21(own, exact=e)).energy_tot(dm) for e in (False, True))
        change += sign * (fitted - exact)
    assert 0 < abs(change) * KCAL < 0.1


@pytest.mark.parametrize(("symbol", "spin"), [("Br", 1), ("Pt", 0), ("I", 1)])
def test_fitting_keeps_the_coulomb_energy_of_heavy_atoms(symbol, spin):
    atom = build(symbol, spin, "def2-tzvp", ecp={"Pt": "def2-tzvp", "I": "def2-tzvp"})
    dm = pyscf.scf.hf.init_guess_by_atom(atom)
    fitted = density_fitting(atom, pointwise=True).get_jk(dm, with_k=False)[0]
    assert abs(np.vdot(fitted - pyscf.scf.hf.get_jk(atom, dm)[0], dm)) / 2 * KCAL < 0.02


@pytest.mark.parametrize("restricted", [True, False])
def test_a_state_is_chosen_by_its_symmetry_and_the_scf_can_be_watched(made_up, restricted):
    h2 = build("H 0 0 0; H 0 0 0.74", symmetry=True)
    h2.verbose, h2.stdout = 4, io.StringIO()
    mf = coarse(learned(h2, "made up", made_up, restricted=restricted))
    ground = mf.kernel()
    mf.irrep_nelec = {"A1u": 2, "A1g": 0}
    assert mf.kernel() > ground + 0.5
    assert "XC functional = made up" in h2.stdout.getvalue()


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("atom", "spin"), [(WATER, 0), (HYDROXYL, 1), (HYDROXYL, -1)])
def test_the_potential_is_the_derivative_of_the_energy(made_up, atom, spin, exact):
    hf = build(atom, spin).HF().run()
    mf = coarse(learned(hf.mol, "made up", made_up, exact))
    turn = np.random.default_rng(1).normal(size=np.shape(hf.mo_coeff))
    turn -= turn.swapaxes(-1, -2)

    def density(angle):
        return hf.make_rdm1(hf.mo_coeff @ expm(angle * turn), hf.mo_occ)

    step = 5e-4
    energies = [mf.energy_elec(density(angle))[1] for angle in (-step, step)]
    expected = np.vdot(mf.get_veff(dm=density(0)), density(step) - density(-step))
    assert energies[1] - energies[0] == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(("atom", "spin"), [(WATER, 0), (HYDROXYL, 1), ("H 0 0 0", 1)])
def test_the_coarse_grid_of_an_scf_touches_only_the_virtual_block(made_up, atom, spin):
    dm = build(atom, spin).HF().run().make_rdm1()
    mf = learned(build(atom, spin), "made up", made_up)
    mf.grids.level = 1
    whole = mf.get_veff(dm=dm)
    with mf.steering():
        steered = mf.get_veff(dm=dm)
    assert steered.exc == whole.exc
    assert np.abs((steered - whole) @ dm).max() < 1e-5 < np.abs(steered - whole).max()


def test_excess_beta_spin_and_no_memory_change_nothing(made_up):
    dm = build(HYDROXYL, 1).UHF().run().make_rdm1()
    usual = coarse(learned(build(HYDROXYL, 1), "made up", made_up))
    flipped = coarse(learned(build(HYDROXYL, -1, max_memory=1), "made up", made_up))
    assert flipped.energy_tot(dm[::-1]) == pytest.approx(usual.energy_tot(dm), abs=1e-9)


def test_a_scanner_forgets_the_last_geometry(made_up):
    first, second = (build(f"H 0 0 0; H 0 0 {length}") for length in (0.7, 0.9))
    scanner = coarse(learned(first, "made up", made_up)).as_scanner()
    scanner(first)
    fresh = coarse(learned(second, "made up", made_up))
    assert scanner(second) == pytest.approx(fresh.kernel(), abs=1e-5)


def test_tabulated_potentials_are_the_integrals():
    auxiliary = build("Fe 0 0 0; H 0.3 1.0 1.1", 1, "def2-universal-jkfit")
    points = np.random.default_rng(0).normal(size=(200, 3)) * np.geomspace(1e-3, 30, 200)[:, None]
    charges = pyscf.gto.fakemol_for_charges(points)
    for omega, tabulated in zip(OMEGAS, Potentials(auxiliary).at(points), strict=True):
        with auxiliary.with_range_coulomb(omega), charges.with_range_coulomb(omega):
            exact = pyscf.gto.intor_cross("int2c2e", auxiliary, charges)
        np.testing.assert_allclose(tabulated, exact, rtol=1e-5, atol=1e-7)


def test_what_it_cannot_do_is_refused(made_up):
    with pytest.raises(InputError, match="did you mean 'DM21mu'"):
        catflow.dm21(build(WATER), "DM21muu")
    with pytest.raises(InputError, match="needs spin 0"):
        learned(build(HYDROXYL, 1), "made up", made_up, restricted=True)
    mf = coarse(learned(build(WATER), "made up", made_up))
    with pytest.raises(InputError, match="negative occupation"):
        mf.get_veff(dm=-np.eye(mf.mol.nao))
    with pytest.raises(InputError, match="restricted=False"):
        mf.energy_tot(np.array([np.eye(mf.mol.nao)] * 2))
    with pytest.raises(NotImplementedError, match="no nuclear gradients"):
        mf.Gradients()

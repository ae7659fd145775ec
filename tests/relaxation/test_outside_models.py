from importlib.util import find_spec

import ase.io
import numpy as np
import pytest
from ase.build import molecule
from ase.calculators.emt import EMT
from scipy.spatial.transform import Rotation
from support import adslab, fixed_indices, shared

import catflow
from catflow.potentials.backends import AseBackend
from catflow.potentials.loading import get_potential
from catflow.structures.convert import from_many

BY_PATH = "ase.calculators.emt:EMT"
LARGE = adslab("CO", "Cu", "2x2", fixed_layers=2)
SMALL = adslab("O", "Pt", "2x1", offset=(1.2, 0.7, 1.8))


def turned(atoms):
    atoms, rotation = atoms.copy(), Rotation.random(rng=1).as_matrix()
    atoms.cell, atoms.positions = atoms.cell[:] @ rotation, atoms.positions @ rotation
    return atoms


@pytest.mark.parametrize("easy", ["none", "starter"])
def test_the_command_ends_at_a_minimum_of_the_outside_model(cli, easy):
    starts, name = [turned(LARGE), SMALL], f"{BY_PATH}(asap_cutoff=True)"
    ase.io.write("in.traj", starts)
    assert cli("relax", "in.traj", "-oout.traj", f"--potential={name}", f"--easy={easy}")[0] == 0
    for start, end in zip(starts, ase.io.read("out.traj", ":"), strict=True):
        fixed, judge = fixed_indices(start), EMT(asap_cutoff=True)
        forces = judge.get_forces(end)
        assert end.info["status"] == "converged"
        assert end.positions[fixed].tobytes() == start.positions[fixed].tobytes()
        assert end.get_forces(apply_constraint=False) == pytest.approx(forces, abs=1e-9)
        assert end.get_potential_energy() == pytest.approx(
            judge.get_potential_energy(end), abs=1e-9
        )
        assert np.linalg.norm(np.delete(forces, fixed, axis=0), axis=1).max() < 0.03


def test_both_loops_take_the_same_steps():
    options = {"max_steps": 5, "fmax": 1e-4}
    on_device = catflow.relax([turned(LARGE), SMALL], **options)
    on_host = catflow.relax(
        [turned(LARGE), SMALL], catflow.GNSCalculator(), easy="starter", **options
    )
    for first, second in zip(on_device, on_host, strict=True):
        assert first.info["steps"] == second.info["steps"] == 5
        assert first.positions == pytest.approx(second.positions, abs=2e-3)


def test_what_the_model_rejects_fails_alone():
    bad = SMALL.copy()
    bad.symbols[-1] = "S"
    before, *failures, after = catflow.relax([SMALL, bad, bad, SMALL], EMT())
    for failure in failures:
        assert failure.info["status"] == "failed"
        assert "No EMT-potential for S" in failure.info["reason"]
        assert np.array_equal(failure.positions, bad.positions)
    assert before.info["status"] == after.info["status"] == "converged"
    assert before.positions == pytest.approx(after.positions, abs=1e-5)


def test_a_batch_that_runs_out_of_memory_is_split():
    class Cramped(AseBackend):
        def compute(self, structures):
            if len(structures) > 2:
                raise MemoryError
            return super().compute(structures)

    structures = [LARGE, SMALL, SMALL, LARGE, SMALL]
    energies = [answer.energy for answer in Cramped(EMT()).predict(from_many(structures))]
    assert energies == pytest.approx([EMT().get_potential_energy(a) for a in structures])


def test_the_papers_two_stages_say_how_to_get_an_easy_potential():
    with pytest.raises(catflow.InputError, match="--easy starter"):
        catflow.relax(SMALL, BY_PATH, "paper_two_stage")


def test_nequix_by_name_gives_the_teachers_forces(monkeypatch):
    monkeypatch.setenv("CATFLOW_DATA", str(shared("nequix/nequix-omat-1.nqx").parents[1]))
    potential, start = get_potential("nequix-omat-1"), catflow.read("mini@0")[0]
    (end,) = catflow.relax(start, potential, max_steps=3)
    teacher = potential.force_field.load().calculator
    assert end.get_forces(apply_constraint=False) == pytest.approx(
        teacher.get_forces(end), abs=1e-4
    )
    assert end.get_potential_energy() < teacher.get_potential_energy(start)


@pytest.mark.skipif(not find_spec("sevenn"), reason="SevenNet is absent; `make sevennet` adds it")
def test_sevennet_through_torchsim_matches_its_ase_calculator(monkeypatch):
    batched, sizes = get_potential("sevennet-0"), []
    backend = batched.force_field.load()
    compute = backend.compute
    monkeypatch.setattr(backend, "compute", lambda s: sizes.append(len(s)) or compute(s))
    slab, bad, water = catflow.read("mini@0")[0], catflow.read("mini@1")[0], molecule("H2O")
    slab.pbc[2], bad.symbols[-1] = False, "Cf"
    starts, options = [slab, bad, water], {"max_steps": 5, "fmax": 0.1}
    ends = catflow.relax(starts, batched, **options)
    singly = catflow.relax(
        starts, "sevenn.calculator:SevenNetCalculator(model='7net-0')", **options
    )
    assert max(sizes) == 3
    assert [end.info["status"] for end in ends] == ["max_steps", "failed", "converged"]
    assert np.array_equal(ends[0].positions[0], slab.positions[0])
    for first, second in zip(ends[::2], singly[::2], strict=True):
        assert first.info["steps"] == second.info["steps"]
        assert first.positions == pytest.approx(second.positions, abs=1e-3)
        assert first.get_potential_energy() == pytest.approx(
            second.get_potential_energy(), abs=1e-3
        )

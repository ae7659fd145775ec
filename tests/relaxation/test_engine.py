from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from ase import Atoms
from scipy.spatial.transform import Rotation
from support import adslab, fixed_indices, shared

import catflow
from catflow.potentials.checkpoint import Potential, load_potential, potential_folder
from catflow.potentials.gns import Prediction
from catflow.relaxation import device_loop, scheduler
from catflow.relaxation.optimisers import OPTIMISERS
from catflow.relaxation.protocols import PROTOCOLS, Protocol, Stage
from catflow.relaxation.springs import BENDING, TETHER, Springs
from catflow.structures.convert import from_atoms
from catflow.structures.geometry import displacement

# Most batches here have two structures and 17 to 24 atoms, so that they share one compilation.
LARGE = adslab("CO", "Cu", "2x2", fixed_layers=2, offset=(0.3, 0.1, 2.2))
SMALL = adslab("O", "Pt", "2x1", offset=(1.2, 0.7, 1.8))


def distance(first, second):
    return np.abs(displacement(from_atoms(first), second.positions)).max()


@pytest.fixture(scope="module")
def relaxed():
    return catflow.relax([LARGE, SMALL])


def test_a_batch_gives_what_each_gives_alone(relaxed):
    alone = catflow.relax(LARGE) + catflow.relax(SMALL)
    swapped = catflow.relax([SMALL, LARGE])[::-1]
    for start, *ends in zip([LARGE, SMALL], relaxed, alone, swapped, strict=True):
        fixed = fixed_indices(start)
        assert distance(start, ends[0]) > 0.1
        for end in ends:
            assert (end.info["status"], end.info["steps"]) == ("converged", ends[0].info["steps"])
            assert distance(end, ends[0]) < 1e-3
            assert end.positions[fixed].tobytes() == start.positions[fixed].tobytes()
            assert fixed_indices(end) == fixed
            assert end.get_tags().tolist() == start.get_tags().tolist()


def test_the_reported_force_is_that_of_the_final_geometry(relaxed):
    for end in relaxed:
        check = end.copy()
        check.calc = catflow.GNSCalculator()
        assert np.linalg.norm(check.get_forces(), axis=1).max() == pytest.approx(
            end.info["fmax"], abs=1e-3
        )
        assert check.get_potential_energy() == pytest.approx(end.get_potential_energy(), abs=1e-3)
        assert end.info["fmax"] < 0.03


def test_moving_or_turning_the_input_moves_or_turns_the_result(relaxed):
    rotation, shift = Rotation.random(rng=1).as_matrix(), np.array([5.0, -9.0, 14.0])
    moved = LARGE.copy()
    moved.positions[12] += 3 * moved.cell[0]
    moved.positions[8, 0] = -2.6e-5  # from 0
    moved.cell, moved.positions = moved.cell[:] @ rotation, moved.positions @ rotation + shift
    end = catflow.relax([moved, SMALL])[0]
    end.cell, end.positions = LARGE.cell, (end.positions - shift) @ rotation.T
    assert distance(end, relaxed[0]) < 2e-3


def test_a_lone_atom_is_finite_flagged_and_harmless(relaxed):
    lone = SMALL[:-1] + Atoms("H", [(0, 0, SMALL.positions[:-1, 2].max() + 8)], tags=[2])
    lone.cell[2, 2] += 6
    other, end = catflow.relax([LARGE, lone])
    assert np.isfinite(end.positions).all()
    assert (end.info["status"], end.info["anomalies"]) == ("converged", "desorbed")
    assert distance(other, relaxed[0]) < 1e-3


@pytest.mark.parametrize("cause", ["atoms 5 and 6 coincide", "position of atom 6 is not finite"])
def test_one_bad_structure_fails_alone(cause, monkeypatch, relaxed):
    monkeypatch.setattr(scheduler, "CPU_NODES", 24)  # so that slots are refilled, too
    bad = SMALL.copy()
    bad.positions[6] = bad.positions[5] if "coincide" in cause else np.nan
    ends = catflow.relax([LARGE, SMALL, LARGE, bad, SMALL, SMALL, LARGE, SMALL])
    failure = ends.pop(3)
    assert failure.info["status"] == "failed"
    assert cause in failure.info["reason"]
    assert [end.info["id"] for end in ends] == list("0124567")
    for end in ends:
        assert end.info["status"] == "converged"
        assert distance(end, relaxed[len(end) == len(SMALL)]) < 1e-3


@pytest.mark.parametrize(("room", "statuses"), [(16, {"converged"}), (0, {"failed"})])
def test_a_batch_that_runs_out_of_memory_splits(room, statuses, monkeypatch):
    advance, stops = device_loop.advance, []

    def cramped(params, batch, slots, orders, shape, *rest):
        if shape.nodes > room and (stops or not room):  # after some have ended, if any can
            jnp.zeros(2**48).block_until_ready()
        return advance(params, batch, slots, orders, shape, *rest)

    def counted(*fields, stop=scheduler.Stop):
        stops.append(fields)
        return stop(*fields)

    monkeypatch.setattr(scheduler, "CPU_NODES", 24)
    monkeypatch.setattr(scheduler, "Stop", counted)
    monkeypatch.setattr(device_loop, "advance", cramped)
    starts = [LARGE, SMALL, SMALL, LARGE, SMALL]
    ends = catflow.relax(starts, protocol="mlff")
    assert len(stops) == len(starts)
    assert [len(end) for end in ends] == [len(start) for start in starts]
    assert {end.info["status"] for end in ends} == statuses
    for end in ends:
        if room:
            assert distance(end, ends[len(end) == len(SMALL)]) < 1e-3
        else:
            assert end.info["reason"] == "it does not fit in the device's memory"


def test_a_costly_network_runs_on_fewer_nodes_as_structures_stop(monkeypatch):
    advance, sizes = device_loop.advance, []
    whole = catflow.relax([LARGE, SMALL], protocol="mlff")
    monkeypatch.setattr(
        device_loop, "CPU_OPERATIONS", 8 * load_potential().force_field.architecture.operations
    )
    monkeypatch.setattr(device_loop, "advance", lambda *a: sizes.append(a[4].nodes) or advance(*a))
    for end, expected in zip(catflow.relax([LARGE, SMALL], protocol="mlff"), whole, strict=True):
        assert distance(end, expected) < 1e-3
    assert sizes[0] == 24 > sizes[-1]


def test_bfloat16_ends_near_float32(relaxed):
    ends = catflow.relax([LARGE, SMALL], protocol="two_stage_bfloat16")
    judge = catflow.GNSCalculator().get_potential_energy
    for end, exact in zip(ends, relaxed, strict=True):
        assert end.info["status"] == "converged"
        assert distance(end, exact) > 0
        assert judge(end) == pytest.approx(judge(exact), abs=0.02)


def test_a_relaxed_structure_takes_no_step(relaxed):
    slow, done = catflow.relax([LARGE, relaxed[1]])
    assert slow.info["steps"] > 5
    assert (done.info["status"], done.info["steps"]) == ("converged", 0)
    assert np.array_equal(done.positions, relaxed[1].positions)


def test_two_steps_allowed():
    for end in catflow.relax([LARGE, SMALL], max_steps=2):
        assert (end.info["status"], end.info["steps"]) == ("max_steps", 2)
        forces = catflow.GNSCalculator().get_forces(end)[end.get_tags() > 0]
        assert end.info["fmax"] == pytest.approx(np.linalg.norm(forces, axis=1).max(), abs=1e-3)


@pytest.mark.parametrize(
    ("on_free", "status", "steps"), [(0.01, "converged", 0), (np.nan, "failed", 0)]
)
def test_only_free_atoms_decide_the_status(monkeypatch, on_free, status, steps):
    def constant(graph, params, batch, architecture, precision):
        forces = jnp.where(batch.free[..., None], on_free, 1.0) * jnp.array([0.0, 0.0, 1.0])
        return Prediction(forces[None], jnp.zeros((1, len(batch.size))))

    monkeypatch.setattr(device_loop, "predict_on", constant)
    own = Protocol((Stage("force_field", optax.sgd(0.1), 10, 0.03),))  # compiled afresh
    (end,) = catflow.relax(SMALL, protocol=own)
    assert (end.info["status"], end.info["steps"]) == (status, steps)


def test_weight_decay_does_not_pull_atoms_to_the_origin():
    far = SMALL.copy()
    far.translate((500, 500, 0))
    near_end, far_end = catflow.relax([SMALL, far], protocol="paper_two_stage", max_steps=60)
    assert far_end.positions - far.positions == pytest.approx(
        near_end.positions - SMALL.positions, abs=1e-3
    )
    assert distance(near_end, SMALL) > 0.1


def test_the_papers_protocols_are_literal():
    limits = {
        name: [(s.model, s.optimiser, s.max_steps, s.fmax) for s in p.stages]
        for name, p in PROTOCOLS.items()
    }
    easy = ("easy", "adamw", 50, 0.03)
    assert limits["paper_mlff"] == [("force_field", "adamw", 1000, 0.005)]
    assert limits["paper_two_stage"] == [easy, ("force_field", "adamw", 100, 0.03)]
    assert limits["paper_two_stage_long"] == [easy, ("force_field", "adamw", 950, 0.03)]


def test_a_force_field_alone_serves_the_default_but_not_the_papers_two_stages():
    alone = potential_folder("starter") / "force_field"
    assert [end.info["status"] for end in catflow.relax([LARGE, SMALL], alone)] == ["converged"] * 2
    with pytest.raises(catflow.InputError, match="needs an Easy Potential"):
        catflow.relax(SMALL, replace(load_potential(), easy=None), "paper_two_stage")


def test_lbfgs_finds_the_minimum_of_a_stiff_bowl():
    stiffness = np.resize(np.geomspace(0.5, 100, 12), (5, 3))
    optimiser, x = OPTIMISERS["lbfgs"], jnp.zeros((5, 3))
    state = optimiser.init(x)
    # Each atom hangs on a fixed fifth one, by 5 eV/Å² in every direction.
    free, zero = np.arange(5)[:, None] < 4, np.zeros((5, 1))
    springs = Springs(free, jnp.full((5, 1), 4), (zero,) * 3, zero + (5 - TETHER) / BENDING)
    update = jax.jit(optimiser.update)
    for _ in range(45):
        move, state = update(free * stiffness * (x - 0.5), state, x, springs=springs)
        assert np.linalg.norm(move, axis=1).max() < 0.3001
        x += move
    assert np.asarray(x[:4]) == pytest.approx(0.5, abs=1e-2)


def test_the_twenty_real_systems_move_in_one_call():
    starts, starter = catflow.read(shared("oc20/is2re_val_20.lmdb")), load_potential().force_field
    with pytest.raises(catflow.InputError, match="not trained on"):
        catflow.relax(starts, Potential(replace(starter, element_energies={"H": 0.0})))
    for start, end in zip(starts, catflow.relax(starts, max_steps=3), strict=True):
        fixed = fixed_indices(start)
        assert (end.info["id"], end.info["steps"]) == (start.info["id"], 3)
        assert 0 < distance(start, end) < 2.31  # two jumps of 1 Å and a step of 0.3
        assert np.array_equal(end.positions[fixed], start.positions[fixed])


def test_no_structures_give_no_results():
    assert catflow.relax([]) == []

import json
from dataclasses import replace

import ase.io
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jobflow import Flow, JobStore, job, run_locally
from maggma.stores import MemoryStore
from monty.json import MontyDecoder, MontyEncoder
from support import CHEAP_QE, adslab, fixed_indices, tiny_adslab

from catflow import InputError, RelaxAndValidateMaker
from catflow.dft.qe.settings import qe_settings
from catflow.flows.dft import SinglePointMaker
from catflow.flows.documents import SystemDoc
from catflow.flows.packing import pack, unpack
from catflow.flows.relax import RelaxMaker
from catflow.structures.convert import from_atoms, to_atoms


def maker(max_steps=1, **qe):
    return RelaxAndValidateMaker(
        relax_maker=RelaxMaker(max_steps=max_steps),
        single_point_maker=SinglePointMaker(dft=qe_settings(**CHEAP_QE | qe)),
    )


def test_tags_mask_and_order_survive_every_conversion(store, cli):
    atoms = adslab(layers=4, fixed_layers=2)
    atoms = atoms[np.random.default_rng(0).permutation(len(atoms))]
    store.database["scratch"].insert_one(SystemDoc.of(from_atoms(atoms)).model_dump())
    stored = to_atoms(unpack(pack(SystemDoc(**store.database["scratch"].find_one()).system())))
    ase.io.write("slab.extxyz", stored)
    ase.io.write("POSCAR", stored)
    cli("inputs", "qe", "slab.extxyz", "-o", "inputs")
    files = [
        ase.io.read("slab.extxyz"),
        ase.io.read("POSCAR"),
        ase.io.read("inputs/0/pw.in", format="espresso-in"),
    ]
    for found in (stored, *files):
        system = from_atoms(found)
        assert system.numbers.tolist() == atoms.numbers.tolist()
        assert system.positions == pytest.approx(atoms.positions, abs=1e-7)
        assert system.tags.tolist() == atoms.get_tags().tolist()
        assert np.flatnonzero(system.fixed).tolist() == fixed_indices(atoms)


@job
def count(summary):
    return summary.n, summary.n_failed


def test_the_flow_travels_as_json_and_composes_with_other_jobs():
    broken = tiny_adslab("broken")
    broken.positions[1] = broken.positions[0]
    flow = maker().make([tiny_adslab("good"), broken])
    flow = json.loads(json.dumps(flow, cls=MontyEncoder), cls=MontyDecoder)
    last = count(flow.output["summary"])
    responses = run_locally(
        Flow([flow, last]), store=JobStore(MemoryStore()), ensure_success=True, log=False
    )
    assert responses[last.uuid][1].output == (1, 1)


def test_the_summary_is_made_even_if_a_job_crashes(monkeypatch):
    monkeypatch.setattr(SinglePointMaker, "compute", lambda *_: 1 / 0)
    flow, store = maker().make([tiny_adslab("a")]), JobStore(MemoryStore())
    run_locally(flow, store=store, log=False)
    summary = flow.output["summary"].resolve(store)
    assert (summary.n, summary.n_failed) == (0, 1)


SYSTEM = from_atoms(tiny_adslab("a"))


def changed_roles(system=SYSTEM, **settings):
    before, after = maker().member(SYSTEM).keys, maker(**settings).member(system).keys
    return {role for role in before if before[role] != after[role]}


def test_a_key_changes_with_exactly_what_its_result_depends_on():
    assert changed_roles(replace(SYSTEM, id="other", source="elsewhere")) == set()
    assert changed_roles(max_steps=7) == {"relaxation", "predicted"}
    assert changed_roles(ecutwfc=13) == {"predicted", "reference"}
    assert changed_roles(replace(SYSTEM, reference=SYSTEM.reference + 0.01)) == {"reference"}


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ([(0, 0, 1.8), (0, 0, 1)], "fixed atom 0 is 0.8 Å away"),
        ([(0, 0, 1), (0, 0, 1)], "atoms 0 and 1 coincide"),
        ([(0, 0, 1), (0, 0, np.nan)], "three finite numbers"),
    ],
)
def test_a_reference_that_cannot_be_the_structures_is_refused(reference, cause):
    atoms = tiny_adslab("a")
    atoms.arrays["pos_relaxed"][:] = reference
    with pytest.raises(InputError, match=f"structure a: .*{cause}"):
        maker().make([atoms])


@given(st.text(), st.integers(0, 99), st.booleans(), st.sampled_from([np.float32, float]))
def test_a_structure_is_unpacked_exactly_as_it_was_packed(name, seed, has_reference, precision):
    rng = np.random.default_rng(seed)
    positions, reference = rng.normal(size=(2, 3, 2)).astype(precision).astype(float)
    system = replace(SYSTEM, id=name, positions=positions.T, pbc=rng.random(3) < 0.5)
    system = replace(system, reference=reference.T if has_reference else None)
    assert SystemDoc.of(unpack(pack(system))) == SystemDoc.of(system)


@given(st.integers(0, 1), st.integers(0, 2), st.floats(1e-5, 0.2))
def test_any_move_of_any_atom_changes_the_geometry_hash(atom, axis, distance):
    positions = SYSTEM.positions.copy()
    positions[atom, axis] += distance
    assert SYSTEM.at(positions).geometry_hash != SYSTEM.geometry_hash
    assert (
        SystemDoc.of(SYSTEM.at(positions)).system().geometry_hash
        == SYSTEM.at(positions).geometry_hash
    )

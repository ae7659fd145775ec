"""Random adslabs and their labels, with ASE's EMT as a quick teacher."""

import gzip
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from ase.calculators.emt import EMT
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED, SMALL_SET, adslab, shared

import catflow
from catflow.core.config import build, read_recipe
from catflow.datasets.files import read_systems
from catflow.datasets.mini import ENTRIES
from catflow.datasets.shards import Shard
from catflow.generation.crystals import OC20_CHAINS, Crystals, draw_adslab
from catflow.generation.fcc import draw_surface
from catflow.generation.fragments import draw_fragment
from catflow.generation.generate import GenerateRecipe, generate
from catflow.generation.teacher import Teacher
from catflow.structures.checks import defect
from catflow.structures.convert import to_atoms
from catflow.structures.geometry import max_force
from catflow.structures.system import ADSORBATE, SUBSURFACE


@pytest.fixture(scope="module")
def crystals(tmp_path_factory):
    """Two alloys in the layout of the Materials Project's file."""
    entries = []
    for host, guest in (("Cu", "Au"), ("Pd", "Ni")):
        cell = bulk(host, cubic=True)
        cell.symbols[0] = guest
        sites = [{"species": [{"element": a.symbol}], "xyz": a.position.tolist()} for a in cell]
        entries.append({"structure": {"sites": sites, "lattice": {"matrix": cell.cell.tolist()}}})
    path = tmp_path_factory.mktemp("bulks") / "bulks.json.gz"
    path.write_bytes(gzip.compress(json.dumps(entries).encode()))
    return Crystals(bulks=str(path))


def contents(folder):
    return {path.name: Shard(path).checksum for path in Path(folder).glob("*.safetensors")}


def test_workers_make_the_same_shards_and_keep_what_exists():
    recipe = replace(SMALL_SET, adslabs=4, adslabs_per_shard=2)
    generate(recipe, Path("alone"))
    generate(recipe, Path("shared"), worker=1, workers=2)
    (first,) = Path("shared").glob("*.safetensors")
    written = first.stat().st_mtime_ns
    generate(replace(recipe, adslabs=1), Path("shared"))
    generate(recipe, Path("shared"))
    assert contents("shared") == contents("alone")
    assert first.stat().st_mtime_ns == written
    with pytest.raises(catflow.InputError, match="another recipe"):
        generate(replace(recipe, fmax=0.5), Path("shared"))


def test_a_teacher_that_fails_says_why_and_leaves_the_folder_usable():
    with pytest.raises(catflow.InputError, match=r"cannot label .*Fe.*No EMT-potential"):
        generate(replace(SMALL_SET, fcc=replace(SMALL_SET.fcc, hosts=["Fe"])), Path("data"))
    generate(replace(SMALL_SET, adslabs=1), Path("data"))
    assert contents("data")


def test_asking_for_fewer_adslabs_deletes_none():
    generate(replace(SMALL_SET, adslabs=3), Path("data"))
    before = contents("data")
    generate(replace(SMALL_SET, adslabs=2), Path("data"))
    assert contents("data") == before


def test_a_relaxation_gives_the_teachers_labels_and_minimum():
    generate(replace(SMALL_SET, adslabs=1), Path("data"))
    frames = read_systems(["data"])
    for frame in frames:
        atoms = to_atoms(frame)
        assert frame.forces == pytest.approx(EMT().get_forces(atoms), abs=1e-3)
        assert frame.energy.settings == SMALL_SET.teacher
    minimum = to_atoms(frames[0].at(frames[0].reference))
    assert max_force(EMT().get_forces(minimum), frames[0].fixed) < SMALL_SET.fmax + 1e-3


def test_descents_go_downhill(crystals):
    recipe = GenerateRecipe(
        adslabs=4, teacher=SMALL_SET.teacher, crystals=crystals, descent_steps=2
    )
    generate(recipe, Path("data"))
    energies = np.array([frame.energy.value for frame in read_systems(["data"])]).reshape(4, 3)
    assert (energies[:, 2] < energies[:, 0]).all()


def test_a_guide_gives_minima_and_the_teacher_labels_frames_near_them():
    recipe = replace(SMALL_SET, adslabs=2, guide="starter", rattled_frames=2, max_steps=200)
    generate(recipe, Path("data"))
    frames = read_systems(["data"])
    assert [frame.forces is not None for frame in frames] == [False, True, True] * 2
    assert np.abs(frames[1].positions - frames[0].reference).max() < 0.3
    assert frames[1].forces == pytest.approx(EMT().get_forces(to_atoms(frames[1])), abs=1e-3)


def test_each_frame_around_a_guides_minimum_can_descend_and_slabs_can_be_clean():
    settings = {"guide": "starter", "rattled_frames": 2, "descent_steps": 1, "clean_share": 1}
    generate(replace(SMALL_SET, adslabs=2, **settings), Path("data"))
    frames = list(Shard(next(Path("data").glob("*.safetensors"))))
    assert sum(frame.forces is not None for frame in frames) == 2 * 2 * 2
    assert all(set(frame.numbers) == {78} for frame in frames)


def test_metals_come_pure_and_alloyed_and_never_as_in_mini(crystals):
    metals = replace(crystals, metal_share=1, elements=["Cu", "Au"], chains=["H"])
    rng = np.random.default_rng(0)
    slabs = [to_atoms(draw_adslab(metals, rng))[:-1] for _ in range(40)]
    assert {"".join(sorted(set(slab.symbols))) for slab in slabs} == {"Au", "AuCu"}


@given(st.integers(0, 2**32), st.booleans())
def test_drawn_adslabs_are_sound(crystals, seed, both_faces):
    settings = replace(crystals, both_faces=both_faces, metal_share=0.5)
    system = draw_adslab(settings, np.random.default_rng(seed))
    assert defect(system) is None
    assert (system.fixed == (system.tags == SUBSURFACE)).all()
    assert set(system.numbers[system.tags == ADSORBATE]) <= {1, 6, 7, 8}
    assert system.numbers[system.tags != ADSORBATE].min() > 8


@given(st.integers(0, 2**32), st.sampled_from(OC20_CHAINS.split()))
def test_a_fragment_is_one_molecule_without_rings(seed, chain):
    fragment = draw_fragment(chain, np.random.default_rng(seed))
    bonds = (fragment.get_all_distances() < 1.55).sum() - len(fragment)
    assert bonds == 2 * (len(fragment) - 1)
    assert "".join(fragment.symbols[: len(chain)]) == chain


@pytest.mark.parametrize("chain", ["", "HC", "CX", "co"])
def test_a_wrong_chain_is_named(chain):
    with pytest.raises(catflow.InputError, match=f"'{chain}' is no chain"):
        Crystals(chains=[chain])


def test_mini_and_the_tuning_set_stay_out_of_the_starters_data():
    training, tuning = (
        build(GenerateRecipe, read_recipe(f"generate_{name}", {}), name).fcc
        for name in ("fcc", "tuning")
    )
    rng = np.random.default_rng(0)
    drawn = {draw_surface(training, rng)[0].info["combination"] for _ in range(400)}
    mini = {entry.combination for entry in ENTRIES}
    assert len(drawn) > 80
    assert not drawn & (mini | set(tuning.only))
    assert not any(tuning.allows(name) for name in mini)


def test_the_teacher_agrees_with_its_own_calculator(monkeypatch):
    weights = shared("nequix/nequix-omat-1.nqx")
    nequix = pytest.importorskip("nequix.calculator", reason="`make teacher` installs nequix")
    monkeypatch.setenv("CATFLOW_DATA", str(SHARED))
    atoms, shrunk = adslab("O", cell="1x1"), adslab("O", cell="1x1")
    shrunk.cell, shrunk.positions = atoms.cell[:] / 1.01, atoms.positions / 1.01
    ours = Teacher("nequix-omat-1")
    theirs = nequix.NequixCalculator(model_path=weights, use_kernel=False)
    assert ours.get_forces(atoms) == pytest.approx(theirs.get_forces(shrunk) / 1.01, abs=5e-4)
    assert ours.get_potential_energy(atoms) == pytest.approx(
        theirs.get_potential_energy(shrunk), abs=1e-3
    )


def test_the_batched_teacher_agrees_with_the_other():
    weights = shared("nequix/nequix-omat-1.nqx")
    batched = pytest.importorskip("catflow.potentials.nequix_batched", reason="`make teacher`")
    single = pytest.importorskip("catflow.potentials.nequix").NequixTeacher(weights)
    lone = Atoms("O", cell=[20, 20, 20], pbc=True)
    structures = [
        adslab("O", cell="1x1"),
        lone,
        adslab("CO", "Pt", "2x1"),
        adslab("H", "Al", "1x1"),
    ]
    answers = batched.BatchedNequix(weights, bundles=48).compute(structures)
    for atoms, (energy, forces) in zip(structures, answers, strict=True):
        assert forces == pytest.approx(single.get_forces(atoms), abs=5e-4)
        assert energy == pytest.approx(single.get_potential_energy(atoms), abs=1e-3)

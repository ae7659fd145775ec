"""What a network is shown, and in which order."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import adslab

from catflow.structures.convert import from_atoms
from catflow.training import batches, objectives
from catflow.training.corpus import Corpus
from catflow.training.recipe import Schedule, TrainRecipe
from catflow.training.splits import Split, split


@given(st.integers(1, 300), st.integers(0, 2**32))
def test_an_epoch_shows_each_structure_once(size, seed):
    assert sorted(batches.shuffled(i, size, (seed,)) for i in range(size)) == list(range(size))


@given(st.floats(0, 0.95))
def test_replayed_structures_get_their_share(share):
    drawn = Counter(batches.drawn(["new"] * 7, ["old"] * 50, share, 0, draw) for draw in range(200))
    assert drawn["old"] == pytest.approx(200 * share, abs=1)


def test_validation_shares_no_adslab_with_training(data):
    schedule = Schedule(replay=[data])
    found = split(
        "force_field", schedule, TrainRecipe(data=[data], force_field=schedule), [], set()
    )
    assert not found.validation.adslabs & found.learned.adslabs
    assert len(found.training) + len(found.validation) == len(Corpus.of([data], "force_field"))


def test_the_second_network_is_validated_on_what_the_first_has_not_learned(data):
    recipe = TrainRecipe(data=[data], force_field=Schedule())
    seen = set(sorted(Corpus.of([data], "easy").adslabs)[2:])
    assert not split("force_field", Schedule(), recipe, [], seen).validation.adslabs & seen


def test_lanes_share_no_draw_and_go_on_where_they_stopped(data):
    corpus = Corpus.of([data], "easy")
    shape = Split(corpus, Corpus([]), corpus).shape(6.0, 32)

    def draws(lane, used):
        def example(draw):
            return objectives.example("easy", corpus[draw % len(corpus)], 6.0, {})._replace(
                energy=draw
            )

        stream = islice(batches.lane(example, shape, lane, 3, used), 4)
        return [(batch.energy[batch.structure.size > 0].tolist(), used) for batch, used in stream]

    lanes = [draws(lane, 0) for lane in range(3)]
    seen = [draw for lane in lanes for batch, _ in lane for draw in batch]
    assert len(set(seen)) == len(seen) > 40
    assert draws(1, lanes[1][1][1])[:2] == lanes[1][2:]


@pytest.mark.parametrize("varied", [False, True])
def test_the_easy_force_leads_to_the_wrapped_reference(varied):
    atoms = adslab()
    relaxed = atoms.positions + np.array([0.2, 0, -0.1]) * (atoms.get_tags() > 0)[:, None]
    atoms.new_array("pos_relaxed", relaxed - atoms.cell[0])
    start = objectives.example("easy", from_atoms(atoms), 6.0, {})
    noisy = objectives.towards_minimum(start, Schedule(varied=varied), np.random.default_rng(0))
    assert start.forces == pytest.approx(relaxed - atoms.positions)
    assert noisy.structure.positions + noisy.forces == pytest.approx(
        start.structure.positions + start.forces
    )
    assert not noisy.forces[~start.structure.free].any()
    assert noisy.energy == pytest.approx(0.5 * (noisy.forces**2).sum())

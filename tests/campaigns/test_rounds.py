"""Validation to a precision."""

import numpy as np
import pytest
from support import TINY, table_row, write_tiny_dataset

from catflow.campaigns.rounds import release
from catflow.core.errors import InputError
from catflow.flows.relax import RelaxMaker

RUN = ("run", *TINY, "--potential=ase.calculators.emt:EMT", "--name=c")


def validated(store):
    return {m["id"] for m in store.members.find({"keys.predicted": {"$exists": True}})}


def test_all_are_relaxed_and_only_the_budget_is_validated(store, cli):
    write_tiny_dataset(3)
    assert "at most 2 DFT calculations" in cli(*RUN, "--precision=1", "--budget=1", "--dry-run")[1]
    assert cli(*RUN, "--precision=1", "--budget=1")[0] == 0
    assert validated(store) == {store.members.find_one({"rank": 0})["id"]}
    assert store.database["comparisons"].count_documents({"ml_delta_e": {"$type": "double"}}) == 3
    assert (table_row(cli, "c")["n"], store.results.count_documents({"kind": "single_point"})) == (
        1,
        2,
    )
    assert cli(*RUN, "--precision=1", "--budget=2")[0] == 0
    assert table_row(cli, "c")["n"] == 2
    with pytest.raises(InputError, match="exists with other settings"):
        cli(*RUN)
    with pytest.raises(InputError, match="use --sample"):
        cli(*RUN, "--budget=1")


def test_validation_goes_on_without_the_models_energies(store, cli, monkeypatch):
    write_tiny_dataset(1)
    relax = RelaxMaker._document
    monkeypatch.setattr(RelaxMaker, "_document", lambda m, *a: 1 / m.max_steps and relax(m, *a))
    assert cli(*RUN, "--precision=1")[0] == 0
    assert store.database["comparisons"].find_one({"status": "compared"})["ml_delta_e"] is None


def play(store, ml, outcome):
    """Release round after round, with `outcome(rank)` as each one's comparison."""
    recipe = {"precision": 0.1, "budget": None}
    store.campaigns.insert_one({"_id": "c", "study": "relax_and_validate", "recipe": recipe})
    held = {"keys": {"predicted": "p", "reference": "r"}, "core_hours": {}}
    store.members.insert_many(
        {"campaign": "c", "id": rank, "rank": rank, "keys": {}, "held": held}
        | {"comparison": {"status": "not_validated", "ml_delta_e": value}}
        for rank, value in reversed(list(enumerate(ml.tolist())))
    )
    while release(store, "c"):
        assert not release(store, "c")  # until the round has ended
        for member in store.members.find({"comparison.status": "pending"}):
            member["comparison"] |= outcome(member["rank"])
            store.members.replace_one({"_id": member["_id"]}, member)
    assert validated(store) == set(range(len(validated(store))))
    return len(validated(store))


@pytest.mark.parametrize(("correlation", "fewest", "most"), [(0, 330, 500), (0.9, 150, 200)])
def test_a_model_that_knows_the_differences_saves_dft(store, correlation, fewest, most):
    ml, noise = np.random.default_rng(0).normal(size=(2, 2000))
    delta_e = correlation * ml + np.sqrt(1 - correlation**2) * noise
    count = play(store, ml, lambda rank: {"status": "compared", "delta_e": delta_e[rank]})
    assert fewest <= count <= most


def test_a_pilot_that_fails_is_not_followed_by_more(store):
    assert play(store, np.zeros(400), lambda _: {"status": "failed"}) == 150

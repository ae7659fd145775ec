"""A result's key follows the values that it depends on, and not how they are held."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import tiny_adslab

from catflow.core.hashing import digest
from catflow.flows.relax import RelaxMaker
from catflow.structures.convert import from_atoms

SYSTEM, MAKER = from_atoms(tiny_adslab("a")), RelaxMaker()


@given(st.text(), st.sampled_from(["u1", ">i4", "i8"]), st.floats(-1e-9, 1e-9))
def test_names_number_types_and_noise_leave_a_key_alone(name, integer, noise):
    same = replace(
        SYSTEM,
        id=name,
        source=name,
        numbers=SYSTEM.numbers.astype(integer),
        tags=SYSTEM.tags.astype(integer),
        positions=np.asfortranarray(SYSTEM.positions + noise),
    )
    assert MAKER.key(same) == MAKER.key(SYSTEM)


@given(st.sampled_from(["numbers", "positions", "cell", "pbc", "tags", "fixed"]), st.integers(0, 8))
def test_a_change_to_any_one_value_changes_a_key(field, place):
    values = getattr(SYSTEM, field).copy()
    values.flat[place % values.size] = not values.flat[place % values.size]
    assert MAKER.key(replace(SYSTEM, **{field: values})) != MAKER.key(SYSTEM)


@given(st.dictionaries(st.text(), st.integers() | st.text()), st.text(min_size=1), st.text())
def test_a_digest_ignores_the_order_of_settings_but_not_where_its_parts_end(settings, one, other):
    assert digest(settings) == digest(dict(reversed(settings.items())))
    assert digest(one, other) != digest("", one + other)

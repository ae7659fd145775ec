"""Which minima of a screening get DFT, and the energies that come of it."""

from dataclasses import replace

import ase.build
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ase_slab

from catflow.analysis.screening.candidates import Rules, is_same, next_for_dft
from catflow.analysis.screening.outcomes import Minimum, Outcome
from catflow.analysis.screening.ranking import rankings
from catflow.analysis.screening.tables import Results, table_text
from catflow.dft.qe.settings import qe_settings
from catflow.dft.theory import theory_of
from catflow.dft.vasp.settings import vasp_settings
from catflow.structures.clean_slabs import clean_slab
from catflow.structures.gases import Gases
from catflow.structures.molecules import named_adsorbate
from catflow.structures.placements import Surface

SURFACE = Surface(clean_slab(ase_slab(adsorbate=None), "Pt"))
SYMMETRIES = {"Pt": SURFACE.symmetry}
ADSLABS = dict(SURFACE.placements(named_adsorbate("OH"), 0, 0))
REACTIONS = {"*OH": {"H2O": 1.0, "H2": -0.5}}
QE = qe_settings("adsorption").for_elements(["Pt", "O", "H"])
RULES = Rules(top_k=2, spares=1)


def minimum(site, energy, *anomalies):
    found = Minimum.of(ADSLABS[site], ADSLABS[site], energy)
    return found.model_copy(update={"anomalies": list(anomalies)})


def placement(name, site, energy, *anomalies):
    about = {"kind": "placement", "slab": "Pt", "adsorbate": "*OH", "name": name}
    return Outcome(id=name, status="held", ml=minimum(site, energy, *anomalies), **about)


def compute(outcome, site, energy, *anomalies, code=QE):
    outcome.status, outcome.dft = "computed", minimum(site, energy, *anomalies)
    outcome.theory = theory_of(code.plan(ADSLABS[site]).parameters)


def references(slab_code=QE, gas_code=QE):
    molecular = gas_code.for_molecule(False)
    rows = [("slab", "Pt", slab_code.plan(SURFACE.slab), -100.0)]
    rows += [("gas", n, molecular.plan(Gases().boxed(n)), e) for n, e in (("H2O", -14), ("H2", -7))]
    return [
        Outcome(
            **{"id": name, "kind": kind, "name": name, "status": "computed"},
            dft=minimum("top1", energy),
            theory=theory_of(calculation.parameters),
        )
        for kind, name, calculation, energy in rows
    ]


def four():
    return [placement(site, site, energy) for energy, site in enumerate(ADSLABS)]


def due(outcomes, rules=RULES):
    return [outcome.name for outcome in next_for_dft(outcomes, SYMMETRIES, rules)]


@given(st.integers(0, 23), st.integers(-3, 3), st.sampled_from(list(ADSLABS)))
def test_a_minimum_is_the_same_as_its_symmetric_images_and_no_other(operation, cells, site):
    symmetry, own = SURFACE.symmetry, minimum(site, 0)
    image = own.positions @ symmetry.rotations[operation] + symmetry.shifts[operation]
    moved = (image + cells * SURFACE.slab.cell[0]).tolist()
    other = own.model_copy(update={"positions": moved, "energy": 1.0})
    assert [name for name in ADSLABS if is_same(other, minimum(name, 0), symmetry)] == [site]


def test_a_turn_about_the_bond_makes_another_minimum_only_if_it_costs_energy():
    own = minimum("top1", 0)
    turned = {"positions": (own.positions + np.array([(0, 0, 0), (0, 0, 0.5)])).tolist()}
    for energy, expected in ((0.01, True), (0.2, False)):
        other = own.model_copy(update=turned | {"energy": energy})
        assert is_same(own, other, SURFACE.symmetry) == expected


def test_anomalous_and_duplicate_minima_get_no_dft():
    extra = [placement("broken", "top1", -9, "dissociated"), placement("again", "top1", 0.01)]
    assert due(four() + extra) == ["top1", "bridge1"]
    assert due(four() + extra, replace(RULES, allow=["dissociated"])) == ["broken", "bridge1"]


def test_the_next_candidate_replaces_one_that_is_lost_until_the_spares_run_out():
    first, second, third, _ = outcomes = four()
    compute(first, "top1", -1)
    compute(second, "bridge1", -9, "desorbed")
    assert due(outcomes) == ["hollow1"]
    third.status = "failed"
    assert (due(outcomes), due(outcomes, replace(RULES, spares=2))) == ([], ["hollow2"])
    (ranking,) = rankings(outcomes, SYMMETRIES, REACTIONS, RULES)
    assert [entry.fate for entry in ranking.entries] == [
        "ranked",
        "anomalous",
        "failed",
        "candidate",
    ]
    assert "DFT failed on 1" in ranking.warnings[0]


@pytest.mark.parametrize(("energy", "notes"), [(-2, 1), (0, 0)])
def test_a_note_tells_of_a_lower_dft_minimum_that_was_dropped(energy, notes):
    first, second, *_ = outcomes = four()
    compute(first, "top1", -1)
    compute(second, "bridge1", energy, "surface_changed")
    (ranking,) = rankings(outcomes, SYMMETRIES, REACTIONS, RULES)
    assert sum("bridge1 lies lower" in note for note in ranking.warnings) == notes


def test_a_later_duplicate_of_a_computed_minimum_costs_no_dft():
    outcomes = four()
    compute(outcomes[0], "top1", -1)
    compute(outcomes[1], "bridge1", -2)
    assert due([*outcomes, placement("new", "top1", -0.01)]) == []


def test_dft_decides_the_order_and_the_energy_is_that_of_the_reaction():
    outcomes = four()
    compute(outcomes[0], "top1", -110.0)
    compute(outcomes[1], "top1", -109.99)
    compute(outcomes[2], "hollow1", -110.25)
    (ranking,) = rankings(outcomes + references(), SYMMETRIES, REACTIONS, RULES)
    (unfinished,) = rankings(outcomes + references(), SYMMETRIES, REACTIONS, Rules(top_k=4))
    assert "provisional" in unfinished.warnings[0]
    assert [(e.placement, e.rank, e.fate) for e in ranking.entries[:3]] == [
        ("hollow1", 1, "ranked"),
        ("top1", 2, "ranked"),
        ("bridge1", None, "duplicate"),
    ]
    assert ranking.best.adsorption_energy == pytest.approx(-110.25 + 100 + 14 - 3.5)
    assert "raise screen.top_k" in ranking.warnings[0]
    results = [Results("c", "adsorption", "", [ranking])]
    for style in ("text", "csv", "json"):
        assert "* + H2O → *OH + 1/2 H2" in table_text(results, style, "best")
    assert table_text(results, "latex", "placements").isascii()


VASP = vasp_settings("adsorption")


@pytest.mark.parametrize(
    ("own", "slab", "gas", "cause"),
    [
        (QE, qe_settings("adsorption"), QE, "Pt: ecutwfc is 60.0 against"),
        (QE, replace(QE, kpoint_length=20), QE, "Pt: mesh"),
        (QE, replace(QE, degauss=0.01), QE, "Pt: degauss"),
        (QE, QE, replace(QE, input_dft="pbe"), "H2O: input_dft"),
        (QE, QE, VASP, "H2O: code"),
        (VASP, VASP, vasp_settings("adsorption", incar={"IVDW": 11}), "H2O: IVDW"),
        (VASP, VASP, vasp_settings("adsorption", potcars={"O": "O_h"}), "pseudopotentials of O"),
        (VASP, VASP, VASP, None),
    ],
)
def test_only_like_energies_make_an_adsorption_energy(own, slab, gas, cause):
    outcomes = four()[:1]
    compute(outcomes[0], "top1", -110.0, code=own)
    (ranking,) = rankings(outcomes + references(slab, gas), SYMMETRIES, REACTIONS, RULES)
    assert (ranking.best.adsorption_energy is None) == bool(cause)
    assert cause in ranking.warnings[0] if cause else not ranking.warnings


@pytest.mark.parametrize("code", [QE, VASP])
def test_the_presets_polarise_magnets_and_radicals_and_correct_the_dipole(code):
    def has_spin(calculation):
        return bool(getattr(calculation, "magnetisation", 0) or "MAGMOM" in str(calculation))

    nickel = clean_slab(ase.build.fcc111("Ni", (1, 1, 3), vacuum=7), "Ni")
    slab, adslab = code.plan(SURFACE.slab), code.plan(ADSLABS["top1"])
    assert [has_spin(c) for c in (slab, adslab, code.plan(nickel))] == [False, False, True]
    dipoles = [c.dipole if code is QE else c.incar["DIPOL"] for c in (slab, adslab)]
    assert dipoles[0] == dipoles[1] is not None
    for name, is_radical in (("O2", True), ("CO", False)):
        gas = code.for_molecule(is_radical).plan(Gases().boxed(name))
        width = gas.settings.degauss * 13.6 if code is QE else gas.incar["SIGMA"]
        assert (gas.mesh, has_spin(gas), width < 0.02) == ((1, 1, 1), is_radical, True)

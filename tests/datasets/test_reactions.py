"""Benchmark sets, and users' reactions."""

import hashlib
from pathlib import Path

import pytest
from support import shared, write_reactions

from catflow.core.errors import InputError
from catflow.datasets.molecular import sources
from catflow.datasets.molecular.reactions import load_reactions
from catflow.datasets.molecular.sets import SETS
from catflow.structures.species import Species

HEAD = "name,reaction,reference\n"


@pytest.mark.parametrize(
    ("name", "species"), [("tmd60", 76), ("tmb50", 85), ("mor41", 95), ("w4_11", 152)]
)
def test_the_named_sets_are_whole_and_balanced(monkeypatch, name, species):
    monkeypatch.setenv("CATFLOW_DATA", str(shared("tmc151").parent))
    found = load_reactions(name)
    assert len({reaction.name for reaction in found.reactions}) == SETS[name].reactions
    assert len(found.species) == species


def test_a_download_is_checked_and_kept(tmp_path, monkeypatch):
    (tmp_path / "server").mkdir()
    (served := tmp_path / "server/file").write_bytes(b"wrong")
    monkeypatch.setenv("CATFLOW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(sources.ROOTS, "set", served.parent.as_uri())
    monkeypatch.setitem(sources.FILES, "set/file", (5, hashlib.sha256(b"right").hexdigest()))
    with pytest.raises(InputError, match="checksum differs"):
        sources.published("set/file")
    served.write_bytes(b"right")
    assert sources.published("set/file") == b"right"
    served.unlink()
    assert sources.published("set/file") == b"right"
    sources.find("set/file").write_bytes(b"rotten")
    with pytest.raises(InputError, match="delete it"):
        sources.published("set/file")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffname,reaction,reference\r\nbond,h2 -> 2 h,-1.5\r\n,,\r\n",
        "Reference (kcal/mol);Name;Reaction;note\n−1,5;bond;h2 → h + h;a, b\n",
        '\nname\treaction\treference\n bond \t"1 h2 => 2h"\t-15e-1',
        'name, reaction, reference\nbond, h2->h+h, "-1.5"\n',
        ",name,reaction,reference\n0,bond,h2 -> 2 h,-1.5\n",
        "sep=;\nname;reaction;reference;\nbond;1,0 h2.xyz <=> 2 h.xyz;-1,5;\n",
    ],
)
def test_a_table_as_spreadsheets_save_it_reads_like_a_clean_one(text):
    write_reactions(f"{HEAD}bond,h2 -> 2 h,-1.5\n")
    clean = load_reactions("reactions.csv")
    write_reactions(text)
    assert load_reactions("reactions.csv") == load_reactions(".") == clean
    assert clean.reactions[0].coefficients == {"h2": -1, "h": 2}


@pytest.mark.parametrize("labels", [("8", "1"), ("O1", "H_2"), ("o", "D")])
def test_atoms_may_be_numbers_labels_or_isotopes(labels):
    Path("x.xyz").write_text("2\n-1 1\n{} 0 0 0\n{}\t0.97 0 0\n".format(*labels))
    hydroxide = Species("x", ["O", "H"], [[0, 0, 0], [0.97, 0, 0]], charge=-1)
    assert load_reactions("x.xyz").species == {"x": hydroxide}


def test_a_name_may_end_in_a_plus_and_a_reaction_may_lose_an_electron():
    write_reactions(f"{HEAD}a,h2 + h2+ -> 2 h2+,\nb,1/2 h2 -> h,\n")
    ionisation, half = load_reactions("reactions.csv").reactions
    assert (ionisation.coefficients, ionisation.reference) == ({"h2": -1, "h2+": 1}, None)
    assert half.coefficients == {"h2": -0.5, "h": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEAD}bond,h2 -> h,1", r"'bond' \(h2 -> h\) is not balanced: its products have -1 H"),
        (f"{HEAD}bond,h2 -> 2 x,1", "line 2: there is no file x.xyz"),
        (f"{HEAD}bond,H2 -> 2 h,1", "no file H2.xyz beside it; there is h2.xyz"),
        (f"{HEAD}ion,h2 -> h2+ + e-,1", "leave the electrons out"),
        ("name,reaction,reference,\nbond,h2 -> 2 h,109,5", "too many cells"),
        (f"{HEAD}bond,h2,1", "expected a reaction"),
        (f"{HEAD}bond,h2 -> h2,1", "both sides"),
        (f"{HEAD}bond,h2 -> 2 h,1,5", "too many cells"),
        (f'{HEAD}bond,h2 -> 2 h,"1,500"', "decimals or thousands"),
        (f"{HEAD}bond,h2 -> 2 h,nan", "must be a number"),
        (f"{HEAD}a,h2 -> 2 h,1\na,2 h -> h2,-1", "line 3: each reaction needs a name of its own"),
        ("name,reaction,reference (eV)\nbond,h2 -> 2 h,1", "in kcal/mol"),
        (HEAD, "no reactions"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(text, message):
    write_reactions(text)
    with pytest.raises(InputError, match=message):
        load_reactions("reactions.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n0 1\nH 0 0 0\n", "'x': with charge 0 it has 1 electrons, of which 0 cannot be"),
        ("1\ncharge=0 mult=4\nH 0 0 0\n", "3 cannot be unpaired"),
        ("1\n2 1\nHe 0 0 0\n", "leaves it too few electrons"),
        ("1\ncharge=1- mult=1\nLi 0 0 0\n", "must give charge and multiplicity: `charge=-1"),
        ("2\n0 1\nLi 3.0 0 0 0\nH 1.0 0 0 1.6\n", "may be x, a charge or a flag"),
        ("2\n0 1\nLi -1 0 0 0\nH 0 0 0 1.6\n", "may be x, a charge or a flag"),
        ("1\nAtoms. Timestep: 0\n2 0 0 0\n", "not clear which element '2' is"),
        ("1\n0 1\n1 2 0 0 0\n", "not clear which element '1' is"),
        ("1\n0 1\nHE1 0 0 0\n", "not clear which element 'HE1' is"),
        ("1\n0 1\nQ 0 0 0\n", "'Q' is no element"),
        ("1\n0 1\nHe 0 0\n", "an element and three coordinates"),
        ("", "0 geometries"),
        ("1\ncharge=0 spin=2\nO 0 0 0\n", "must give charge and multiplicity"),
        ("2\n0 1\nH 0 0 0\nH 0 0 0\n", "coincide"),
        ("2\n0 1\nH 0 0 0\n", "not an XYZ file"),
        ("1\n0 1\nHe 0 0 0\n" * 2, "2 geometries"),
    ],
)
def test_a_bad_species_is_refused_with_its_cause(text, message):
    Path("x.xyz").write_text(text)
    with pytest.raises(InputError, match=message):
        load_reactions("x.xyz")

"""Files as people have them: each gives what a clean file gives, or names the cause."""

import bz2
import gzip
import io
import json
import lzma
import re
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import ase.db
import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.constraints import FixAtoms
from ase.io.jsonio import encode
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import adslab, ase_slab, fixed_indices

import catflow
from catflow.datasets.files import read_systems
from catflow.datasets.output import write_structures
from catflow.datasets.readers import read_file
from catflow.structures.convert import from_atoms, to_atoms
from datasets.archives import write_lmdb
from datasets.samples import SLAB, pw_output, text_of, write

TEXTS = {"a.extxyz": "extxyz", "POSCAR": "vasp", "pw.in": "espresso-in", "a.json": "json"}
POSCAR, PW_IN, XYZ = map(text_of, ("vasp", "espresso-in", "extxyz"))


def assert_is_the_slab(found, fixed=None):
    assert found.numbers.tolist() == SLAB.numbers.tolist()
    assert found.positions == pytest.approx(SLAB.positions, abs=1e-5)
    assert fixed_indices(found) == (fixed_indices(SLAB) if fixed is None else fixed)
    assert (found.get_tags() == 2).tolist() == (SLAB.get_tags() == 2).tolist()


def refused(name, cause):
    return pytest.raises(catflow.InputError, match=f"^{re.escape(name)}: .*{cause}")


@pytest.mark.filterwarnings("ignore:FHI-aims")  # what ASE takes an unknown `.in` for
@pytest.mark.parametrize("name", TEXTS)
def test_text_as_windows_saves_it(name):
    text = text_of(TEXTS[name])
    Path(name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert_is_the_slab(*catflow.read(name))
    Path(name).write_text(text, encoding="utf-16")
    with refused(name, "UTF-8"):
        catflow.read(name)


def test_a_cif_as_windows_saves_it():
    ase.io.write("a.cif", SLAB)
    (clean,) = catflow.read("a.cif")
    Path("B.CIF").write_text(Path("a.cif").read_text(), encoding="utf-8-sig", newline="\r\n")
    assert catflow.read("B.CIF")[0] == clean
    assert clean.numbers.tolist() == SLAB.numbers.tolist()


@pytest.mark.parametrize(
    ("name", "file_format", "expected_id"),
    [
        ("A.XYZ", "extxyz", "A"),
        ("A.DB", "db", "A"),
        ("A.TRAJ.GZ", "traj", "A"),
        ("a.db.xz", "db", "a"),
        ("a.json.bz2", "json", "a"),
        ("CONTCAR.xyz", "extxyz", "CONTCAR"),
        ("POSCAR.top", "vasp", "POSCAR.top"),
        ("contcar", "vasp", "contcar"),
        ("Cu_0.25", "extxyz", "Cu_0.25"),
        ("slab.txt", "vasp", "slab"),
        ("mysql_slab.db", "db", "mysql_slab"),
        ("mes données [1]/a@b/é [2] 50%@0.db", "db", "é [2] 50%@0"),
    ],
)
def test_names_and_compression(name, file_format, expected_id):
    ase.io.write(f"clean.{file_format}", SLAB, format=file_format)
    content = Path(f"clean.{file_format}").read_bytes()
    packer = {".gz": gzip, ".bz2": bz2, ".xz": lzma}.get(Path(name).suffix.lower())
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(packer.compress(content) if packer else content)
    for given_as in (name, f"{name}@-1"):
        (found,) = catflow.read(given_as)
        assert_is_the_slab(found)
        assert found.info["id"] == expected_id


@pytest.mark.parametrize(("false", "true"), [("f", "t"), (".FALSE.", ".TRUE."), ("False", "True")])
def test_selective_dynamics_in_each_of_fortrans_spellings(false, true):
    text = POSCAR.replace("   F", f" {false}").replace("   T", f" {true}")
    assert_is_the_slab(*catflow.read(write("POSCAR", text)))


def test_vasp_4_takes_its_elements_from_the_potcar_and_not_from_prose():
    lines = POSCAR.splitlines(keepends=True)
    body = "".join(lines[1:5] + lines[6:])
    assert_is_the_slab(*catflow.read(write("POSCAR", f"Cu C O\n{body}")))
    with refused("POSCAR", "names no elements"):
        catflow.read(write("POSCAR", f"CO on Cu\n{body}"))
    write("POTCAR", "".join(f"TITEL  = PAW_PBE {symbol} 2002\n" for symbol in ("Cu", "C", "O")))
    assert_is_the_slab(*catflow.read("POSCAR"))


def test_pw_input_as_people_type_it():
    text = PW_IN.replace("&", " &").replace(" 0 0 0\n", " 0 0 0 ! held\n")
    assert_is_the_slab(*catflow.read(write("relax.in", text)))
    free = PW_IN.replace(" 0 0 0\n", " 1 1 1\n")
    assert_is_the_slab(*catflow.read(write("free.in", free)), fixed=[])


def test_every_geometry_of_pw_output_has_its_constraints():
    moved = SLAB.copy()
    moved.positions[-1, 2] += 0.1
    first, last = catflow.read(write("pw.out", pw_output(SLAB, moved)))
    assert_is_the_slab(first)
    assert last.positions == pytest.approx(moved.positions, abs=1e-5)
    assert fixed_indices(last) == fixed_indices(SLAB)
    assert catflow.read("pw.out@-1") == [last]
    interrupted = pw_output(SLAB, moved).rpartition("!")[0]
    assert_is_the_slab(*catflow.read(write("pw.out", interrupted)))


def test_frames_after_a_blank_line_are_not_lost():
    assert len(catflow.read(write("a.xyz", f"{XYZ}\n{XYZ}\n\n{XYZ}\n"))) == 3


def test_pymatgen_json():
    from pymatgen.io.ase import AseAtomsAdaptor

    bare = Atoms(SLAB.numbers, SLAB.positions, cell=SLAB.cell, pbc=True)
    structure = AseAtomsAdaptor.get_structure(bare)
    flags = [np.full(3, index not in fixed_indices(SLAB)) for index in range(len(SLAB) - 1)]
    structure.add_site_property("selective_dynamics", [*flags, None])
    assert_is_the_slab(*catflow.read(write("a.json", structure.to_json())))
    data = json.loads(structure.to_json())
    named = catflow.read(write("b.json", json.dumps({"top": data, "fcc": {"structure": data}})))
    assert [atoms.info["id"] for atoms in named] == ["top", "fcc"]
    for site in data["sites"]:
        site["properties"] = {"selective_dynamics": [True] * 3, "x": {"@module": "this"}}
    assert_is_the_slab(*catflow.read(write("c.json", json.dumps([data]))), fixed=[])
    data["sites"][0]["species"][0]["occu"] = 0.5
    with refused("d.json", "partial occupancy"):
        catflow.read(write("d.json", json.dumps(data)))


def test_database_rows_keep_their_names_and_the_file_is_untouched():
    with ase.db.connect("a.db") as database:
        database.write(SLAB, name="top", coverage=0.25)
        database.write(SLAB, data={"sid": 7, "fid": 2})
    before = Path("a.db").read_bytes()
    first, second = catflow.read("a.db")
    assert (first.info["id"], first.info["coverage"], second.info["id"]) == ("top", 0.25, "7-2")
    assert Path("a.db").read_bytes() == before
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE notes (text)")
    with refused("other.db", "not ASE's"):
        catflow.read("other.db")


def test_aselmdb():
    row = {name: SLAB.arrays[name] for name in ("numbers", "positions", "tags")}
    row |= {"cell": SLAB.cell[:], "pbc": SLAB.pbc, "energy": -3.5, "data": {"sid": "a"}}
    row["constraints"] = [constraint.todict() for constraint in SLAB.constraints]
    (found,) = catflow.read(write_lmdb(zlib.compress(encode(row).encode()), path="a.aselmdb"))
    assert_is_the_slab(found)
    assert (found.info["id"], found.get_potential_energy()) == ("a", -3.5)


def test_a_cif_with_symmetry_is_filled_in():
    lengths = "".join(f"_cell_length_{axis} 3.6\n" for axis in "abc")
    angles = "".join(f"_cell_angle_{angle} 90\n" for angle in ("alpha", "beta", "gamma"))
    columns = "".join(f"_atom_site_{name}\n" for name in ("label", "fract_x", "fract_y", "fract_z"))
    text = f"data_Cu\n{lengths}{angles}_space_group_IT_number 225\nloop_\n{columns}Cu1 0 0 0\n"
    (bulk,) = read_file(Path(write("Cu.cif", text)))
    assert (bulk.get_chemical_formula(), bulk.pbc.all()) == ("Cu4", True)


def half_occupied_cif():
    file = io.BytesIO()
    ase.io.write(file, SLAB, format="cif")
    return file.getvalue().decode().replace("1.0000\n", "0.5000\n", 1)


REFUSALS = [
    ("POSCAR", POSCAR.replace("F   F   F", "F   F   T", 1), "atom 0 is fixed in some directions"),
    ("POSCAR", POSCAR.replace("F   F   F", "", 1), "needs three of T or F"),
    ("POSCAR", POSCAR[:-200], "ends before its last atom"),
    ("pw.in", PW_IN.replace(" 0 0 0\n", " 0 0 1\n"), "fixed in some directions"),
    ("pw.in", re.sub(r"ibrav *= 0", "ibrav = 4", PW_IN), "only ibrav=0"),
    ("pw.in", PW_IN.rstrip().rpartition("\n")[0], "fewer lines than nat"),
    ("a.cif", half_occupied_cif(), r"partial occupancy \(Cu 0.5\)"),
    ("a.xyz", XYZ[:-200], "ends within a structure"),
    ("a.xyz.gz", XYZ, "Not a gzipped file"),
    ("a.json", '{"ENCUT": 400}', "neither pymatgen's structures nor"),
    ("notes", "to do", "no format"),
    ("a.xyz", f"{XYZ}{10**12}\n\n", "1,000,000,000,000 atoms, and the limit is 10,000"),
    ("POSCAR", re.sub(r"\n +\d+ +1 +1", f"\n{10**12} 1 1", POSCAR), "the limit is 10,000"),
]


@pytest.mark.parametrize(("name", "text", "cause"), REFUSALS, ids=[row[2] for row in REFUSALS])
def test_a_refusal_names_the_file_and_the_cause(name, text, cause):
    with refused(name, cause):
        catflow.read(write(name, text))


def test_an_archive_is_never_unpacked():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("../POSCAR", POSCAR)
    with refused("a.zip", "unpack it"):
        catflow.read("a.zip")


def test_nothing_expands_past_the_limit(monkeypatch):
    monkeypatch.setattr("catflow.datasets.compression.ALWAYS_ALLOWED", 10_000)
    Path("a.xyz.gz").write_bytes(gzip.compress(b"\n" * 10**6))
    write_lmdb(zlib.compress(b" " * 10**6), path="a.aselmdb")
    for name in ("a.xyz.gz", "a.aselmdb"):
        with refused(name, "over 200 times its size"):
            catflow.read(name)


@given(st.integers(0, 2**31), st.permutations(range(3)), st.sampled_from([2, 3]), st.booleans())
def test_tags_and_mask_do_not_depend_on_where_the_normal_points(seed, axes, layers, is_clean):
    upright = ase_slab(layers, None if is_clean else "O", size=(1, 2))
    upright.pbc = True
    turned, rotation = upright.copy(), Rotation.random(rng=seed).as_matrix()
    turned.cell, turned.positions = turned.cell[axes] @ rotation, turned.positions @ rotation
    found, expected = from_atoms(turned), from_atoms(upright)
    assert found.tags.tolist() == expected.tags.tolist()
    assert found.fixed.tolist() == expected.fixed.tolist()


@given(st.integers(0, 2**31), st.sampled_from(["vasp", "espresso-in", "extxyz", "json"]))
def test_any_order_mask_and_orientation_survive_a_file(seed, file_format):
    rng = np.random.default_rng(seed)
    atoms = adslab(cell="2x1")[rng.permutation(8)]
    rotation = Rotation.random(rng=seed).as_matrix()
    atoms.cell, atoms.positions = atoms.cell[:] @ rotation, atoms.positions @ rotation
    fixed = (rng.random(8) < 0.5) | (atoms.get_tags() == 0)
    atoms.set_constraint(FixAtoms(mask=fixed))
    with tempfile.TemporaryDirectory() as folder:
        (found,) = read_systems([write(f"{folder}/slab", text_of(file_format, atoms))])
    assert (found.numbers.tolist(), found.fixed.tolist()) == (list(atoms.numbers), list(fixed))
    assert found.positions == pytest.approx(atoms.positions, abs=1e-7)
    assert found.cell == pytest.approx(atoms.cell[:], abs=1e-7)


@given(st.lists(st.text() | st.text("01.eT _'\"\\=[{\n"), min_size=1, max_size=8, unique=True))
def test_any_id_survives_the_output_file(names):
    system = from_atoms(SLAB)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "out.extxyz")
        write_structures(path, [to_atoms(replace(system, id=name)) for name in names])
        assert [found.id for found in read_systems([path])] == names

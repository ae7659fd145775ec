"""The slabs and the adsorbates of a screening, from users' files."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ase import Atoms

from catflow.core.errors import InputError, naming, unknown
from catflow.datasets.files import stream_atoms
from catflow.datasets.formats import evident_format, stem_of
from catflow.datasets.ids import unique_ids
from catflow.datasets.sources import VASP_STEPS, Source, sources
from catflow.datasets.trajectories import as_starting_points
from catflow.structures.checks import defect
from catflow.structures.clean_slabs import clean_slab
from catflow.structures.convert import as_given
from catflow.structures.facets import Cut
from catflow.structures.molecules import Adsorbate, named_adsorbate, own_adsorbate
from catflow.structures.system import System, structure_label


def read_slabs(dataset: str, cut: Cut) -> list[System]:
    """The data set's clean slabs or, with Miller indices, the slabs of its bulks."""
    found = [(source.label, atoms) for source in sources([dataset]) for atoms in _ends(source)]
    return _slabs(found, cut)


def as_slabs(slabs: Sequence[Atoms]) -> list[System]:
    """Each is named by its `info["id"]`, or else by its formula."""
    if not len(slabs) or isinstance(slabs, Atoms):
        raise InputError("expected a list of one or more slabs")
    return _slabs([("", atoms) for atoms in slabs], Cut())


def as_adsorbates(
    given: Sequence[str | Atoms], binding: Mapping[str, Sequence[int]] | None = None
) -> list[Adsorbate]:
    """From names, files and molecules. `binding` has the atoms by which a file's may bind."""
    if not given or isinstance(given, str):
        raise InputError("there are no adsorbates: give --adsorbate CO or the like, or a list")
    binding = binding or {}
    found: dict[str, Adsorbate] = {}
    for item in _one_by_one(given):
        adsorbate = _adsorbate(item, binding)
        if found.setdefault(adsorbate.name, adsorbate).checksum != adsorbate.checksum:
            raise InputError(f"two different adsorbates are called {adsorbate.name}: rename a file")
    names = [item for item in given if isinstance(item, str) and is_file_name(item)]
    files = [stem_of(source.path) for source in sources(names)]
    if strays := sorted(binding.keys() - files):
        raise InputError(f"binding: {unknown('adsorbate file', strays[0], files)}")
    return list(found.values())


def is_file_name(name: str) -> bool:
    """Whether an adsorbate is given as a file. One without a suffix needs a folder, as in ./CO."""
    return bool(Path(name).suffix) or "/" in name or name in ("POSCAR", "CONTCAR")


def _slabs(found: Sequence[tuple[str, Atoms]], cut: Cut) -> list[System]:
    ids = unique_ids([(label, _name(atoms)) for label, atoms in found])
    slabs: list[System] = []
    for name, (label, atoms) in zip(ids, found, strict=True):
        with naming(structure_label(label, name)):
            slabs += (
                _cut(atoms, name, label, cut) if cut.miller else [clean_slab(atoms, name, label)]
            )
    return slabs


def _one_by_one(given: Sequence[str | Atoms]) -> Iterator[str | Atoms]:
    """`CO,OH` is two names."""
    for item in given:
        yield from item.split(",") if isinstance(item, str) and not is_file_name(item) else [item]


def _adsorbate(item: str | Atoms, binding: Mapping[str, Sequence[int]]) -> Adsorbate:
    if isinstance(item, Atoms):
        return own_adsorbate(_name(item), item)
    if not is_file_name(item):
        return named_adsorbate(item)
    found = [(source, atoms) for source in sources([item]) for atoms in _ends(source)]
    with naming(item):
        if len(found) > 1:
            raise InputError(f"it has {len(found)} structures; choose one, as in {item}@0")
        name = stem_of(found[0][0].path)
        return own_adsorbate(name, found[0][1], binding.get(name, ()))


def _name(atoms: Atoms) -> str:
    return str(atoms.info.get("id", atoms.get_chemical_formula()))


def _ends(source: Source) -> list[Atoms]:
    """A file's structures. Of a relaxation or a pair of files, only the last geometry."""
    if source.reference:
        return _ends_of_pair(source, Source(source.reference, source.selection))
    frames = list(stream_atoms(source))
    with naming(source.label):
        systems = [as_given(atoms, str(atoms.info["id"]), source.label) for atoms in frames]
    is_run = not source.is_shards and evident_format(source.path) in {"espresso-out", *VASP_STEPS}
    if not is_run and len(as_starting_points(systems)) == len(frames):
        return frames
    frames[-1].info["id"] = stem_of(source.path)
    return frames[-1:]


def _ends_of_pair(pair: Source, relaxed: Source) -> list[Atoms]:
    """With the initial file's ids, constraints, tags and moments, which the other may not hold."""
    starts, ends = _ends(Source(pair.path, pair.selection)), _ends(relaxed)
    by_id = {end.info["id"]: end for end in ends}
    if by_id.keys() == {start.info["id"] for start in starts}:
        ends = [by_id[start.info["id"]] for start in starts]
    ends = ends[-1:] if len(starts) == 1 else ends
    if [list(atoms.numbers) for atoms in starts] != [list(atoms.numbers) for atoms in ends]:
        raise InputError(f"{relaxed.path} is by name the end of {pair.path}, but has other atoms")
    for start, end in zip(starts, ends, strict=True):
        start.cell, start.positions = end.cell, end.positions  # a bulk's cell may have relaxed too
        start.constraints = start.constraints or end.constraints
    return starts


def _cut(atoms: Atoms, name: str, label: str, cut: Cut) -> Iterator[System]:
    bulk = as_given(atoms, name, label)
    if problem := defect(bulk):
        raise InputError(problem)
    return cut.slabs(bulk)

"""Which format a file of structures has. The names are ASE's, where it has one."""

import re
from contextlib import suppress
from pathlib import Path

from ase.io.formats import UnknownFileTypeError, extension2format, ioformats, match_magic

from catflow.datasets.compression import first_bytes, plain_name

PEEK = 50_000  # bytes
# These decide by themselves. ASE would take `CONTCAR.cif` for a POSCAR.
BY_SUFFIX = {
    **{name: name for name in ("aselmdb", "cif", "db", "extxyz", "lmdb", "traj", "vasp")},
    **{"poscar": "vasp", "pwi": "espresso-in", "pwo": "espresso-out", "xyz": "extxyz"},
}
BY_CONTENT = {
    "espresso-out": re.compile(rb"Program PWSCF"),
    "espresso-in": re.compile(rb"(?im)^(\xef\xbb\xbf)?[ \t]*&system\b"),
    "json": re.compile(rb'(?s)\A(\xef\xbb\xbf)?\s*[\[{].*"(sites|cell)"\s*:'),
    "vasp-xdatcar": re.compile(rb"(?m)^Direct configuration="),
    # A title, a scale and three vectors; a count, a comment and an atom.
    "vasp": re.compile(rb"\A.*\n[ \t]*-?[\d.]++.*\n(([ \t]*[-+.\d][-+.\deE]*+){3}.*\n){3}"),
    "extxyz": re.compile(rb"\A(\xef\xbb\xbf)?[ \t]*\d+\s*?\n.*\n[ \t]*[A-Z][a-z]?[ \t]+[-+.\d]"),
}
# These begin as a POSCAR does.
VASP_GRIDS = re.compile(r"(CHG(CAR)?|AECCAR\d|LOCPOT|ELFCAR|PARCHG)(\.|$)")
# ASE gives most of these to one program, but notes, settings and logs have them too.
COMMON_SUFFIXES = {"cfg", "dat", "in", "json", "log", "md", "out", "txt", "xml"}
ARCHIVES = {"7z", "tar", "tgz", "zip"}


def suffix_of(path: Path) -> str:
    """`cif` for `a.CIF.gz`."""
    return plain_name(path).suffix[1:].lower()


def stem_of(path: Path) -> str:
    """The file's name without what only tells its format: `POSCAR.top` and `x_0.25` stay whole."""
    suffix = suffix_of(path)
    is_format = any(suffix in known for known in (BY_SUFFIX, COMMON_SUFFIXES, extension2format))
    return plain_name(path).stem if is_format else plain_name(path).name


def evident_format(path: Path) -> str | None:
    """The format that the file's name or content shows, if it has any content."""
    head, suffix = first_bytes(path, PEEK), suffix_of(path)
    if not head or suffix in ARCHIVES or VASP_GRIDS.match(path.name):
        return None
    if suffix in BY_SUFFIX:
        return BY_SUFFIX[suffix]
    for name, pattern in BY_CONTENT.items():
        if pattern.search(head):
            return name
    for name, known in ioformats.items():
        if known.match_name(plain_name(path).name) and known.can_read:
            return name
    with suppress(UnknownFileTypeError):
        return match_magic(head).name
    return None if suffix in COMMON_SUFFIXES else usual_format(path)


def usual_format(path: Path) -> str | None:
    """The format for which ASE takes files with this suffix."""
    known = extension2format.get(suffix_of(path))
    return known.name if known and known.can_read else None

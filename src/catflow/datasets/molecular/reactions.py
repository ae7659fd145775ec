"""A data set of reactions, by name or from a user's files."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from fractions import Fraction
from math import isfinite
from pathlib import Path

from catflow.core.errors import InputError, one_line, unknown
from catflow.datasets.molecular.sets import SETS, ReactionSet, named_set
from catflow.datasets.molecular.xyz import read_species, species_files
from catflow.structures.species import Reaction

MAX_REACTIONS = 20_000  # they are stored in their campaign's document
COLUMNS = ("name", "reaction", "reference")
ARROW = re.compile(r"<?-+>|<?=>|[→⟶⇌↔]|\s=\s")
TERM = re.compile(r"(\d+/[1-9]\d*|\d*\.\d+|\d+(?:,\d\d?(?!\d))?)\s*\*?\s*(.+)")


def load_reactions(dataset: str) -> ReactionSet:
    """A named set, a CSV file with XYZ files beside it, or only species: XYZ files, or a folder."""
    path = Path(dataset).expanduser()
    if dataset.lower() in SETS:
        found = named_set(dataset.lower())
    elif not path.exists():
        is_a_path = path.suffix or len(path.parts) > 1
        raise InputError(f"{path}: no such file" if is_a_path else unknown("set", dataset, SETS))
    elif path.suffix.lower() == ".xyz":
        found = ReactionSet([], {path.stem: read_species(path)})
    else:
        found = _from_folder(path) if path.is_dir() else _from_table(path)
    for reaction in found.reactions:
        reaction.require_balance(found.species)
    return found


def _from_folder(folder: Path) -> ReactionSet:
    tables = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".csv")
    if len(tables) > 1:
        raise InputError(f"{folder}: it has {len(tables)} CSV files; name the one with reactions")
    if tables:
        return _from_table(tables[0])
    if not (files := species_files(folder)):
        raise InputError(f"{folder}: it has no XYZ files")
    return ReactionSet([], {name: read_species(path) for name, path in files.items()})


def _from_table(path: Path) -> ReactionSet:
    files, reactions = species_files(path.parent), {}
    for line, (name, equation, reference) in _rows(path):
        try:
            if name in reactions or not name:
                raise InputError(f"each reaction needs a name of its own, not {name!r}")
            reactions[name] = Reaction(name, _coefficients(equation, files), _number(reference))
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        if len(reactions) > MAX_REACTIONS:
            raise InputError(f"{path}: it has more than {MAX_REACTIONS:,} reactions")
    if not reactions:
        raise InputError(f"{path}: it has no reactions")
    names = dict.fromkeys(name for own in reactions.values() for name in own.coefficients)
    return ReactionSet(
        list(reactions.values()), {name: read_species(files[name]) for name in names}
    )


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number of each line that is not empty, and its `COLUMNS`."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            first = next((line for line in file if line.strip()), "")
            file.seek(0)
            reader = csv.reader(file, delimiter=max(",;\t", key=first.count), skipinitialspace=True)
            rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
            if first.startswith("sep="):  # a hint for Excel
                next(rows)
            header = [re.sub(r"\s*[(\[]kcal/mol[)\]]", "", h.lower()) for h in next(rows, [])]
            if any(header.count(column) != 1 for column in COLUMNS):
                raise InputError(
                    f"{path}: its first line must name the columns {', '.join(COLUMNS)} "
                    f"(in kcal/mol) once each, but has {', '.join(header)[:80] or 'none'}"
                )
            while not header[-1]:
                header.pop()
            for row in rows:
                if any(row[len(header) :]):
                    raise InputError(f"{path}, line {reader.line_num}: it has too many cells")
                row += [""] * len(header)
                yield reader.line_num, [row[header.index(column)] for column in COLUMNS]
    except UnicodeDecodeError:
        raise InputError(f"{path}: it is not UTF-8 text; save it as CSV UTF-8") from None
    except (OSError, csv.Error) as error:
        raise InputError(f"{path}: {one_line(error)}") from None


def _number(text: str) -> float | None:
    if re.fullmatch(r"[+−-]?[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"the comma in {text} may mark decimals or thousands; use a decimal point")
    try:
        value = float(text.replace(",", ".").replace("−", "-")) if text else None
    except ValueError:
        value = float("nan")
    if value is not None and not isfinite(value):
        raise InputError(f"the reference must be a number in kcal/mol, or empty, not {text!r}")
    return value


def _coefficients(equation: str, known: Collection[str]) -> dict[str, float]:
    sides = ARROW.split(equation)
    if len(sides) != 2 or not all(side.strip() for side in sides):
        raise InputError(f"expected a reaction such as `h2o -> 2 h + o`, not {equation!r}")
    coefficients: dict[str, float] = defaultdict(float)
    for sign, side in zip((-1, 1), sides, strict=True):
        for spaced in re.split(r"\s+\+\s+", side.strip()):
            # A plus sign without spaces around it may belong to a name, as in Na+.
            for text in [spaced] if _term(spaced, known)[1] in known else spaced.split("+"):
                count, name = _term(text.strip(), known)
                if name not in known:
                    raise InputError(_missing(name or spaced, known))
                coefficients[name] += sign * count
    if not (net := {name: count for name, count in coefficients.items() if count}):
        raise InputError(f"both sides of {equation!r} are the same")
    return net


def _term(text: str, known: Collection[str]) -> tuple[float, str]:
    text = re.sub(r"(?i)\.xyz$", "", text)
    if text in known or not (match := TERM.fullmatch(text)):
        return 1.0, text
    return float(Fraction(match[1].replace(",", "."))), match[2]


def _missing(name: str, known: Collection[str]) -> str:
    if name in ("e", "e-", "e−", "e⁻"):
        return "leave the electrons out: a reaction may change the charge"
    alike = [other for other in known if other.lower() == name.lower()]
    return f"there is no file {name}.xyz beside it" + "".join(f"; there is {n}.xyz" for n in alike)

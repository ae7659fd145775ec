"""Published files, pinned by commit and checksum."""

import hashlib
import logging
from pathlib import Path

from catflow.core.downloads import download
from catflow.core.errors import CatflowError, InputError
from catflow.core.locks import locked
from catflow.core.paths import cache_dir, data_dir

log = logging.getLogger(__name__)

GITHUB = "https://raw.githubusercontent.com"
# By the first folder of a file's path: where the rest of that path starts.
ROOTS = {
    "dm21": f"{GITHUB}/google-deepmind/deepmind-research/f5de0ede8430809180254ee957abf36ed62579ef/"
    "density_functional_approximation_dm21/density_functional_approximation_dm21/checkpoints",
    "tmc151": f"{GITHUB}/vuckovic-lab/transferability/b0ce35d81ce87d9fa94e6e262c6976d8027d3ac2",
}
WEIGHTS = "dm21/{}/variables/variables.data-00000-of-00001"
GEOMETRIES = "tmc151/Cache/_LibDB-StrucCache.npz"
REACTIONS = "tmc151/reaction_numbers/{}/{}.dat"
# The size of each file, and the first 32 digits of its SHA-256.
FILES = {
    WEIGHTS.format("DM21"): (1606668, "b4cb392a9b6de8385f98347dc2e134d4"),
    WEIGHTS.format("DM21m"): (1606668, "61e5814cab7e953a9b732f291494670b"),
    WEIGHTS.format("DM21mc"): (1606668, "ade31ae97b5b19c3706daf925d734338"),
    WEIGHTS.format("DM21mu"): (1606668, "f8f8677e00c1a32383064b86f77c1075"),
    GEOMETRIES: (1801947, "a81c1a6699db1abcd08efc58a30c288a"),
    REACTIONS.format("W4-11", "coeffs"): (1047, "0ebb174b2731d49871e9a1460985aafa"),
    REACTIONS.format("W4-11", "reacs"): (1353, "3ace4cccba2a795e8372e52efee8a42f"),
    REACTIONS.format("W4-11", "refs"): (1087, "6d24396bfc3882e833db66fb0feb7c41"),
    REACTIONS.format("mor", "coeffs"): (347, "f6a9d7d91409779506b533bacb203c7a"),
    REACTIONS.format("mor", "reacs"): (636, "07a40e2389bed852b4a003e758cdb602"),
    REACTIONS.format("mor", "refs"): (555, "d355b08489d162a8a6a4fee165e9dfce"),
    REACTIONS.format("tmb", "coeffs"): (261, "94445f97676679e7ca22bbe91374331d"),
    REACTIONS.format("tmb", "reacs"): (1039, "0b65dd1e770075036f3ac51f9c72f065"),
    REACTIONS.format("tmb", "refs"): (670, "5bf47e0472dc215883ffd9a6da28294d"),
    REACTIONS.format("tmd", "coeffs"): (599, "1a2bce1ceec2986d2fa2903d664180f7"),
    REACTIONS.format("tmd", "reacs"): (1467, "78a735a8e4e6d9875b5adfe9066482dd"),
    REACTIONS.format("tmd", "refs"): (764, "81442ef05b107d25f2cbc1ec1220bd7c"),
}


def find(name: str) -> Path | None:
    """One of the `FILES`, in `CATFLOW_DATA` or the user cache."""
    return next(filter(Path.is_file, (data_dir() / name, _cached(name))), None)


def published(name: str) -> bytes:
    """The contents of one of the `FILES`, which is downloaded if it is not here."""
    path = find(name) or _fetch(name)
    contents = path.read_bytes()
    if not _is_sound(name, contents):
        raise InputError(f"{path} is not the published file: its checksum differs; delete it")
    return contents


def _cached(name: str) -> Path:
    return cache_dir() / "data" / name


def _is_sound(name: str, contents: bytes) -> bool:
    return hashlib.sha256(contents).hexdigest().startswith(FILES[name][1])


def _fetch(name: str) -> Path:
    root, _, rest = name.partition("/")
    url, path = f"{ROOTS[root]}/{rest}", _cached(name)
    part = path.with_name(f"{path.name}.part")
    with locked(path.with_name(f"{path.name}.lock")):
        if path.exists():
            return path
        log.info("Downloading %s", url)
        try:
            download(url, part, FILES[name][0])
        except CatflowError as error:
            raise InputError(f"{error}, or put it at {name} in CATFLOW_DATA") from None
        if not _is_sound(name, part.read_bytes()):
            part.unlink()
            raise InputError(f"{url} is not the published file: its checksum differs")
        return part.replace(path)

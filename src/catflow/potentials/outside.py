"""Outside models as force fields. Naming one is cheap; it is loaded when it is first asked."""

import hashlib
import runpy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

from catflow.core.errors import InputError, one_line
from catflow.core.hashing import digest
from catflow.potentials.backends import Backend, backend_for
from catflow.potentials.families import FAMILIES, INSTALL
from catflow.potentials.specs import Spec
from catflow.structures.system import EnergyKind


@dataclass(frozen=True, eq=False)
class OutsideModel:
    """A force field that is not a GNS."""

    name: str  # for a model that was named, text that `get_potential` takes in any folder
    build: Callable[[], Any]  # returns an ASE calculator or a TorchSim model
    checksum: str  # of its code, package version, arguments and weights
    labels: str  # the settings of its energies
    avoid_hubbard: bool = False

    objective: ClassVar[str] = "force_field"
    energy_kind: ClassVar[EnergyKind] = "total"

    def load(self) -> Backend:
        """The model, ready to be asked. It is loaded once."""
        return self._backend

    @cached_property
    def _backend(self) -> Backend:
        with _loading(self.name):
            backend = backend_for(self.build())
        backend.avoid_hubbard = self.avoid_hubbard
        return backend


def named_model(spec: Spec) -> OutsideModel:
    """The model of a short name or an import path. A short name's weights are fetched now."""
    spec = spec.absolute()
    with _loading(str(spec)):
        return _by_short_name(spec) if spec.target in FAMILIES else _by_import_path(spec)


def given_model(model: Any) -> OutsideModel:
    """A calculator or TorchSim model that exists already. What is inside it cannot be hashed."""
    name = type(model).__name__
    backend_for(model)
    return OutsideModel(name, lambda: model, digest(name, id(model)), "unknown")


def _by_short_name(spec: Spec) -> OutsideModel:
    family = FAMILIES[spec.target]
    package, arguments = family.package, family.arguments | spec.arguments
    for module in package.modules:
        _require(module)
    if not Path(arguments["model"]).is_file():
        arguments["model"] = str(package.fetch(arguments["model"]))
    hashed = Spec(spec.target, arguments).with_paths(_content_hash)
    avoids = family.has_hubbard and not spec.arguments
    checksum = digest(_versions(package.modules[0]), repr(sorted(hashed.items())), avoids)
    labels = family.labels if family.labels and not spec.arguments else str(spec)
    return OutsideModel(str(spec), partial(package.build, **arguments), checksum, labels, avoids)


def _by_import_path(spec: Spec) -> OutsideModel:
    if spec.script:
        target = spec.target.rpartition(":")[2]
        factory = runpy.run_path(str(spec.script)).get(target)
        code: Any = _content_hash(spec.script)
    else:
        target, package = spec.target, spec.target.replace(":", ".").partition(".")[0]
        if package == "__main__":
            raise InputError("a worker has another __main__; name the file, as in script.py:make")
        sources = _require(package)
        factory, code = resolve_name(target), [_versions(package), _files_hash(sources)]
    if not callable(factory):
        raise InputError(f"{target} is no class or function")
    checksum = digest(target, code, repr(sorted(spec.with_paths(_content_hash).items())))
    return OutsideModel(str(spec), partial(factory, **spec.arguments), checksum, str(spec))


def _require(package: str) -> list[Path]:
    """The source files of a top-level package, which is not imported for this."""
    found = find_spec(package)
    if found is None:
        advice = INSTALL.get(package, "install it, or name a file, as in model.py:make")
        raise InputError(f"the package {package} is missing; {advice}")
    if found.submodule_search_locations is None:
        return [Path(str(found.origin))] if found.has_location else []
    return [file for at in found.submodule_search_locations for file in Path(at).rglob("*.py")]


def _versions(package: str) -> dict[str, str]:
    return {name: version(name) for name in packages_distributions().get(package, [])}


def _content_hash(path: Path) -> str:
    return _files_hash([path] if path.is_file() else filter(Path.is_file, path.rglob("*")))


def _files_hash(files: Iterable[Path]) -> str:
    hashes = []
    for path in sorted(files):
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(hashes)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # outside packages share no exception
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"potential {name}: {kind}{one_line(error)}") from error

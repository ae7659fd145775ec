"""Checkpoints: a folder with `weights.safetensors` and `model.json`. Reading one needs no JAX."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import numpy as np
import safetensors.numpy
from ase.data import chemical_symbols
from safetensors import SafetensorError

from catflow.core.errors import InputError, one_line
from catflow.core.hashing import digest
from catflow.core.paths import replacing
from catflow.potentials.architecture import Architecture
from catflow.structures.system import EnergyKind, System

if TYPE_CHECKING:
    from catflow.potentials.outside import OutsideModel

FORMAT_VERSION = 1
WEIGHTS, CARD = "weights.safetensors", "model.json"
STARTER = "starter"

Objective = Literal["easy", "force_field"]
ForceField = TypeVar("ForceField", bound="Checkpoint | OutsideModel", covariant=True)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A trained GNS and what is known about it."""

    objective: Objective
    architecture: Architecture
    params: Any  # Haiku's {module: {name: array}}
    element_energies: dict[str, float]  # eV per atom, for each element seen in training
    energy_kind: EnergyKind = "total"
    trained_on: list[str] = field(default_factory=list)  # `System.adslab_hash` values
    training: dict[str, Any] = field(default_factory=dict)  # data, labels and settings
    errors: dict[str, float] = field(default_factory=dict)  # on the validation set

    @cached_property
    def checksum(self) -> str:
        """A hash of all that predictions depend on."""
        weights = hashlib.sha256()
        for name, array in sorted(_flatten(self.params).items()):
            weights.update(name.encode() + array.tobytes())
        return digest(weights.hexdigest(), asdict(self.architecture), self.element_energies)

    @property
    def labels(self) -> str:
        """The settings of the energies that it was trained on."""
        return self.training.get("labels", "unknown")

    def energy_offset(self, numbers: np.ndarray) -> float:
        """What to add to the network's energy for these atoms."""
        return sum(self.element_energies[chemical_symbols[number]] for number in numbers)

    def require_elements(self, systems: Iterable[System]) -> None:
        """Refuse a structure with an element that the model has not seen."""
        for system in systems:
            symbols = {chemical_symbols[number] for number in set(system.numbers)}
            if unseen := sorted(symbols - self.element_energies.keys()):
                raise InputError(
                    f"{system.label}: the potential was not trained on {', '.join(unseen)} "
                    f"(it knows {', '.join(sorted(self.element_energies))})"
                )

    def save(self, folder: Path) -> None:
        """Write both files. The card comes last, so a folder that has one is whole."""
        card = {name: getattr(self, name) for name in self.__dataclass_fields__ if name != "params"}
        card = {"format_version": FORMAT_VERSION, **card, "architecture": asdict(self.architecture)}
        card["trained_on"] = " ".join(self.trained_on)
        with replacing(folder / WEIGHTS) as scratch:
            scratch.write_bytes(safetensors.numpy.save(_flatten(self.params)))
        with replacing(folder / CARD) as scratch:
            scratch.write_text(json.dumps(card | {"checksum": self.checksum}, indent=1) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "Checkpoint":
        """Read a checkpoint, and check that its two files belong together."""
        try:
            card = json.loads((folder / CARD).read_bytes())
            if (version := card.pop("format_version")) != FORMAT_VERSION:
                raise InputError(f"it has format {version}, which needs a newer catflow")
            params: dict[str, dict[str, np.ndarray]] = {}
            for path, array in safetensors.numpy.load_file(folder / WEIGHTS).items():
                module, name = path.rsplit("/", 1)
                params.setdefault(module, {})[name] = array
            checksum = card.pop("checksum")
            card["architecture"] = Architecture(**card["architecture"])
            card["trained_on"] = card["trained_on"].split()
            checkpoint = cls(params=params, **card)
            if checkpoint.checksum != checksum:
                raise InputError(f"{WEIGHTS} is not the one that {CARD} describes")
        except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
            raise InputError(f"{folder}: not a readable checkpoint: {one_line(error)}") from error
        return checkpoint


@dataclass(frozen=True)
class Potential(Generic[ForceField]):
    """An ML force field and, if there is one, the Easy Potential that goes before it."""

    force_field: ForceField
    easy: Checkpoint | None = None

    @property
    def checkpoints(self) -> list[Checkpoint]:
        """Those of the two that are a GNS."""
        return [model for model in (self.easy, self.force_field) if isinstance(model, Checkpoint)]

    @property
    def checksums(self) -> dict[str, str]:
        """Each model's checksum, by its objective."""
        return {model.objective: model.checksum for model in (self.easy, self.force_field) if model}

    @cached_property
    def trained_on(self) -> set[str]:
        """The `System.adslab_hash` values that either network has seen."""
        return {adslab for checkpoint in self.checkpoints for adslab in checkpoint.trained_on}

    def require_elements(self, systems: Sequence[System]) -> None:
        """Refuse a structure with an element that either network has not seen."""
        for checkpoint in self.checkpoints:
            checkpoint.require_elements(systems)


def load_potential(name: str | Path | None = None) -> Potential[Checkpoint]:
    """The starter, a folder from `catflow train`, or the folder of one ML-FF checkpoint."""
    folder = potential_folder(name)
    if (folder / CARD).exists():
        potential = Potential(Checkpoint.load(folder))
    elif (folder / "force_field" / CARD).exists():
        easy = Checkpoint.load(folder / "easy") if (folder / "easy" / CARD).exists() else None
        potential = Potential(Checkpoint.load(folder / "force_field"), easy)
    else:
        raise InputError(f"potential {name}: neither {STARTER!r} nor a folder with a checkpoint")
    if potential.force_field.objective != "force_field":
        raise InputError(f"potential {name}: an Easy Potential alone gives no physical forces")
    return potential


def potential_folder(name: str | Path | None) -> Path:
    """Where a potential's files are."""
    is_starter = name is None or name == STARTER
    return Path(__file__).with_name(STARTER) if is_starter else Path(str(name)).expanduser()


def _flatten(params: Any) -> dict[str, np.ndarray]:
    return {
        f"{module}/{name}": np.ascontiguousarray(array)
        for module, arrays in params.items()
        for name, array in arrays.items()
    }

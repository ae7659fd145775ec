"""What `catflow train` is told to do."""

from dataclasses import dataclass, field
from typing import Literal

from catflow.core.errors import InputError, require_positive
from catflow.potentials.architecture import Architecture
from catflow.potentials.checkpoint import Objective


@dataclass(frozen=True)
class Schedule:
    """How one network is trained. The defaults are the paper's."""

    data: list[str] = field(default_factory=list)  # if empty, the recipe's
    steps: int = 250_000
    batch_atoms: int = 1024
    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: float = 1e-4
    warmup_steps: int = 100_000
    weight_decay: float = 0.0
    ema_decay: float = 0.9999
    loss: Literal["mse", "mae"] = "mse"
    energy_weight: float = 1.0
    fixed_atoms: bool = False  # learn the forces on fixed atoms too
    noise: float = 0.5  # Å, for the Easy Potential
    vary_noise: bool = False  # draw each structure's noise level between zero and `noise`
    validate_every: int = 5000
    patience: int = 20  # validations without a better result before training stops

    def __post_init__(self) -> None:
        require_positive(
            self, "steps", "batch_atoms", "learning_rate", "validate_every", "patience"
        )


@dataclass(frozen=True)
class TrainRecipe:
    """One or both networks of a potential. The second starts from the weights of the first."""

    data: list[str] = field(default_factory=list)
    validation: list[str] = field(default_factory=list)  # if empty, a tenth of the adslabs
    architecture: Architecture = field(default_factory=Architecture)
    first: Objective = "easy"
    easy: Schedule | None = None
    force_field: Schedule | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.stages:
            raise InputError("`easy`, `force_field` or both are needed")

    @property
    def stages(self) -> list[tuple[Objective, Schedule]]:
        """The networks to train, in order."""
        order: list[Objective] = [self.first, "force_field" if self.first == "easy" else "easy"]
        return [(name, getattr(self, name)) for name in order if getattr(self, name)]

"""What `catflow train` is told to do."""

from dataclasses import dataclass, field
from typing import Literal

from catflow.core.errors import InputError, require_positive
from catflow.potentials.architecture import Architecture, Precision
from catflow.potentials.checkpoint import Objective


@dataclass(frozen=True)
class Schedule:
    """How one network is trained."""

    data: list[str] = field(default_factory=list)  # if empty, the recipe's
    validation: list[str] = field(default_factory=list)  # likewise
    # Data that make up `replay_share` of the examples, so that the network does not forget them.
    replay: list[str] = field(default_factory=list)
    replay_share: float = 0.5
    steps: int = 250_000
    batch_atoms: int = 1024
    # A step averages this many batches, side by side on the devices or else one after another.
    batches_per_step: int = 1
    # Prepare all examples first, on all cores. Else each takes a millisecond when it is drawn.
    in_memory: bool = False
    precision: Precision = "float32"
    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: float = 1e-4  # it rises from a tenth of this, and falls to a hundredth
    warmup_steps: int = 100_000
    decay_steps: int | None = None  # where the cosine ends, if not at `steps`
    weight_decay: float = 0.0
    ema_decay: float = 0.9999
    loss: Literal["mse", "mae"] = "mse"
    energy_weight: float = 1.0
    fixed_atoms: bool = False  # learn the forces on fixed atoms too
    noise: float = 0.5  # Å, for the Easy Potential
    # Draw each structure's noise level between zero and `noise`, and let its adsorbate and its slab
    # be at different points of their way, as they are where a relaxed slab gets an adsorbate.
    varied: bool = False
    validate_every: int = 5000
    validation_size: int = 2000  # structures at most
    # Validations without a better result before training stops. With none, the last weights
    # are kept instead of the best, so that the validation set stays a fair test.
    patience: int | None = 20

    def __post_init__(self) -> None:
        require_positive(self, "steps", "batch_atoms", "batches_per_step", "learning_rate")
        require_positive(self, "validate_every", "validation_size")
        require_positive(
            self, *(n for n in ("patience", "decay_steps") if getattr(self, n) is not None)
        )
        for name in ("replay_share", "ema_decay"):
            if not 0 <= getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 0 and below 1")
        for name in ("warmup_steps", "weight_decay", "energy_weight", "noise"):
            if not getattr(self, name) >= 0:
                raise InputError(f"{name} cannot be negative")


@dataclass(frozen=True)
class TrainRecipe:
    """One or both networks of a potential. The second starts from the weights of the first."""

    data: list[str] = field(default_factory=list)
    validation: list[str] = field(default_factory=list)  # if empty, some of the data's adslabs
    architecture: Architecture | None = None  # by default that of `start`, or else the paper's
    start: str | None = None  # a potential whose force field gives the first weights
    first: Objective = "easy"
    easy: Schedule | None = None
    force_field: Schedule | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.stages:
            raise InputError("`easy`, `force_field` or both are needed")
        if self.start and self.architecture:
            raise InputError("`start` brings its own architecture; leave `architecture` out")
        if self.seed < 0:
            raise InputError("seed cannot be negative")

    @property
    def stages(self) -> list[tuple[Objective, Schedule]]:
        """The networks to train, in order."""
        order: list[Objective] = [self.first, "force_field" if self.first == "easy" else "easy"]
        return [(name, getattr(self, name)) for name in order if getattr(self, name)]

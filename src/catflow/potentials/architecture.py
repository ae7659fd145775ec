"""The size and form of a GNS."""

from dataclasses import dataclass
from typing import Literal

from catflow.core.errors import InputError, require_positive

Precision = Literal["float32", "bfloat16"]  # of matrix products


@dataclass(frozen=True)
class Architecture:
    """The defaults are the paper's network (38 M parameters), with faded edges."""

    cutoff: float = 6.0  # Å
    neighbours: int = 20
    # Edge weights fall to zero at the distance of the first neighbour left out, so that forces
    # do not jump when neighbours tie or trade places. False is the paper's hard cap.
    fade_edges: bool = True
    basis_size: int = 32
    basis_width: float = 0.5  # Å
    latent: int = 512
    hidden: int = 1024
    hidden_layers: int = 2
    activation: Literal["shifted_softplus", "silu"] = "shifted_softplus"
    layers: int = 5
    repeats: int = 10  # passes through the same layers, with shared weights
    # Above zero, it is the network of `multipoles`, with `latent` for atoms and `hidden` for edges.
    multipole_channels: int = 0
    # For weights that have learned a Hubbard U with oxygen: see `substitution`.
    avoid_hubbard: bool = False

    def __post_init__(self) -> None:
        require_positive(self, "cutoff", "neighbours", "basis_size", "basis_width", "latent")
        require_positive(self, "hidden", "hidden_layers", "layers", "repeats")
        if self.multipole_channels < 0:
            raise InputError("multipole_channels cannot be negative")
        if self.multipole_channels and (self.repeats, self.hidden_layers) != (1, 1):
            raise InputError("with multipole_channels, `repeats` and `hidden_layers` must be 1")

    @property
    def operations(self) -> int:
        """About the additions and multiplications for each atom of one force call."""
        inner = self.hidden * (2 * self.latent + (self.hidden_layers - 1) * self.hidden)
        edge, node = inner, inner + 3 * self.latent * self.hidden
        if self.multipole_channels:
            edge, node = (
                self.hidden * (self.hidden + 9 * self.multipole_channels),
                7 * self.latent**2,
            )
        return 2 * (self.neighbours * edge + node) * self.layers * self.repeats

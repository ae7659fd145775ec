"""From a recipe to shards of labelled frames."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from catflow.core.errors import InputError, require_positive
from catflow.core.hashing import digest
from catflow.core.paths import replacing
from catflow.core.progress import progress_bar
from catflow.datasets.shard_writer import Row, write_rows
from catflow.generation.crystals import Crystals, draw_adslab
from catflow.generation.fcc import Chemistry, draw_fcc_adslab
from catflow.generation.frames import descents, rattled, relaxation
from catflow.generation.teacher import Teacher
from catflow.potentials.families import NEQUIX
from catflow.potentials.loading import NO_EASY, get_potential
from catflow.relaxation.engine import relax_systems
from catflow.relaxation.protocols import get_protocol
from catflow.structures.system import ADSORBATE, System

MAX_FORCE = 30.0  # eV/Å: frames with more are collisions, on which no teacher is reliable


@dataclass(frozen=True)
class GenerateRecipe:
    """What `catflow data generate` makes. A shard depends only on these and on its number."""

    adslabs: int = 100
    adslabs_per_shard: int = 100
    seed: int = 0
    teacher: str = NEQUIX
    fcc: Chemistry | None = None  # small fcc metal slabs instead of `crystals`
    crystals: Crystals = field(default_factory=Crystals)
    clean_share: float = 0.0  # of the slabs go without their adsorbate
    # With a number, each adslab gets that many steps of a noisy descent, and is not relaxed.
    # With a guide, each rattled frame gets them.
    descent_steps: int | None = None
    # A potential that relaxes in the teacher's place. Only the rattled frames are then labelled,
    # and they show the teacher where that potential goes wrong.
    guide: str | None = None
    fmax: float = 0.04  # eV/Å
    max_steps: int = 45
    rattled_frames: int = 0  # around each relaxation

    def __post_init__(self) -> None:
        require_positive(self, "adslabs", "adslabs_per_shard", "fmax", "max_steps")
        if min(self.seed, self.rattled_frames, self.descent_steps or 0) < 0:
            raise InputError("seed, rattled_frames and descent_steps cannot be negative")
        if not 0 <= self.clean_share <= 1:
            raise InputError("clean_share must lie between 0 and 1")
        if self.descent_steps is not None and bool(self.guide) != bool(self.rattled_frames):
            raise InputError(
                "`descent_steps` goes with both `guide` and `rattled_frames`, or neither"
            )


def generate(recipe: GenerateRecipe, folder: Path, worker: int = 0, workers: int = 1) -> None:
    """Write this worker's share of the shards. Those that exist already are kept."""
    if not 0 <= worker < workers:
        raise InputError(f"there is no worker {worker} among {workers}; the first is 0")
    _claim(folder, recipe)
    size = recipe.adslabs_per_shard
    missing = {}
    for first in range(worker * size, recipe.adslabs, workers * size):
        indices = range(first, min(first + size, recipe.adslabs))
        made = [
            int(path.name.split("-")[2]) for path in folder.glob(f"{recipe.seed}-{first:07d}-*")
        ]
        if max(made, default=0) < len(indices):
            missing[f"{recipe.seed}-{first:07d}-{len(indices)}-"] = indices
    if not missing:
        return
    teacher = Teacher(recipe.teacher)
    with progress_bar("Labelling", sum(map(len, missing.values())), "adslabs") as bar:
        for prefix, indices in missing.items():
            rows = []
            for frames in _adslabs(recipe, teacher, indices):
                rows += [Row(frame) for frame in frames if _is_sound(frame)]
                bar.update()
            for shorter in folder.glob(f"{recipe.seed}-{indices[0]:07d}-*"):
                shorter.unlink()  # the last shard of a run that asked for fewer adslabs
            write_rows(rows, folder, prefix)


def _claim(folder: Path, recipe: GenerateRecipe) -> None:
    """Make sure that the files that will be kept came from this recipe."""
    marker, settings = folder / f".recipe-{recipe.seed}", digest(asdict(replace(recipe, adslabs=1)))
    if any(folder.glob(f"{recipe.seed}-*")) and marker.exists() and marker.read_text() != settings:
        raise InputError(f"{folder} holds adslabs of another recipe with this seed")
    with replacing(marker) as scratch:
        scratch.write_text(settings)


def _adslabs(
    recipe: GenerateRecipe, teacher: Teacher, indices: range
) -> Iterator[Sequence[System]]:
    rngs = [np.random.default_rng([recipe.seed, index]) for index in indices]
    starts = [_start(recipe, index, rng) for index, rng in zip(indices, rngs, strict=True)]
    if recipe.guide:
        starts, ends = _guided(recipe, starts)
        frames = [[start] for start in starts]
        for count in range(recipe.rattled_frames):
            around = [
                rattled(_between(start, end, count, rng), (0.0, 0.05), rng)
                for start, end, rng in zip(starts, ends, rngs, strict=True)
            ]
            paths = descents(around, teacher, recipe.descent_steps or 0, rngs)
            frames = [[*own, *path] for own, path in zip(frames, paths, strict=True)]
        yield from frames
    elif recipe.descent_steps is not None:
        yield from descents(starts, teacher, recipe.descent_steps, rngs)
    else:
        for start, rng in zip(starts, rngs, strict=True):
            path = relaxation(start, teacher, recipe.fmax, recipe.max_steps)
            around = [path[n] for n in rng.integers(len(path), size=recipe.rattled_frames)]
            yield path + teacher.label_all([rattled(frame, (0.02, 0.14), rng) for frame in around])


def _start(recipe: GenerateRecipe, index: int, rng: np.random.Generator) -> System:
    start = draw_fcc_adslab(recipe.fcc, rng) if recipe.fcc else draw_adslab(recipe.crystals, rng)
    if recipe.clean_share and rng.random() < recipe.clean_share:
        slab = start.tags != ADSORBATE
        per_atom = ("numbers", "positions", "tags", "fixed")
        start = replace(start, **{name: getattr(start, name)[slab] for name in per_atom})
    return replace(start, id=f"{recipe.seed}-{index}")


def _guided(recipe: GenerateRecipe, starts: Sequence[System]) -> tuple[list[System], list[System]]:
    """The starts, with a reference where the guide converged, and wherever it ended."""
    protocol = get_protocol("mlff", has_easy=False, max_steps=recipe.max_steps, fmax=recipe.fmax)
    ends = relax_systems(starts, get_potential(recipe.guide, NO_EASY), protocol)
    return [
        replace(start, reference=end.system.positions) if end.status == "converged" else start
        for start, end in zip(starts, ends, strict=True)
    ], [end.system for end in ends]


def _between(start: System, end: System, count: int, rng: np.random.Generator) -> System:
    """The end of a relaxation first, and after that points on the way to it."""
    share = rng.uniform(0.3, 0.9) if count else 1.0
    return start.at(start.positions + share * (end.positions - start.positions))


def _is_sound(frame: System) -> bool:
    if frame.forces is None:
        return frame.reference is not None
    return bool(np.abs(frame.forces).max() < MAX_FORCE)

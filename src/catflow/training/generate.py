"""Training data from a teacher: relaxations of random adslabs, and frames around them."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import ase.io
import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator
from ase.calculators.singlepoint import SinglePointCalculator
from ase.data import covalent_radii
from ase.neighborlist import neighbor_list
from ase.optimize import BFGS

from catflow.core.errors import InputError
from catflow.core.hashing import digest
from catflow.core.paths import replacing
from catflow.core.progress import progress_bar
from catflow.potentials.teacher import NEQUIX, load_teacher
from catflow.structures.system import ADSORBATE
from catflow.training.sampling import Chemistry, draw_surface, place_randomly, rattled

MAX_FORCE = 30.0  # eV/Å: frames with more are collisions, on which no teacher is reliable


@dataclass(frozen=True)
class GenerateRecipe:
    """What `catflow data generate` makes. Adslab number i depends only on these and on i."""

    adslabs: int = 100
    seed: int = 0
    teacher: str = NEQUIX
    chemistry: Chemistry = field(default_factory=Chemistry)
    fmax: float = 0.04  # eV/Å
    max_steps: int = 45
    extra_frames: int = 14  # for each adslab, besides those of its relaxation


def generate(recipe: GenerateRecipe, folder: Path, indices: range) -> list[Path]:
    """Write one extxyz file for each index. Files that exist already are kept."""
    paths = {index: folder / f"{recipe.seed}-{index:06d}.extxyz" for index in indices}
    missing = {index: path for index, path in paths.items() if not path.exists()}
    teacher = load_teacher(recipe.teacher)
    _claim(folder, recipe)
    with progress_bar("Labelling", len(missing), "adslabs") as bar:
        for index, path in missing.items():
            frames = label_adslab(recipe, teacher, np.random.default_rng([recipe.seed, index]))
            if frames:
                with replacing(path) as scratch:
                    ase.io.write(scratch, frames, format="extxyz")
            bar.update()
    return [path for path in paths.values() if path.exists()]


def _claim(folder: Path, recipe: GenerateRecipe) -> None:
    """Make sure that the files that will be kept came from this recipe."""
    marker, settings = folder / f".recipe-{recipe.seed}", digest(asdict(replace(recipe, adslabs=0)))
    if marker.exists() and marker.read_text() != settings:
        raise InputError(f"{folder} holds adslabs of another recipe with this seed")
    with replacing(marker) as scratch:
        scratch.write_text(settings)


def label_adslab(
    recipe: GenerateRecipe, teacher: Calculator, rng: np.random.Generator
) -> list[Atoms]:
    """The frames of one relaxation, then rattled ones and other placements on the same slab.

    The frames of a converged relaxation carry its end as `pos_relaxed`.
    """
    slab, name = draw_surface(recipe.chemistry, rng)
    start = place_randomly(slab, name, rng, gaps=(0.0, 0.9), tilt=15)
    path, converged = _relaxation(start, teacher, recipe)
    extras = []
    for count in range(recipe.extra_frames):
        if count % 2:
            atoms = place_randomly(slab, name, rng, gaps=(-0.25, 1.1), tilt=35)
        else:
            atoms = path[rng.integers(len(path) // 3, len(path))]
        spread = rng.uniform(0.02, 0.14) * np.where(atoms.get_tags() == ADSORBATE, 1.3, 1.0)
        extras.append(_labelled(rattled(atoms, spread[:, None], rng), teacher))
    if converged:
        for frame in path:
            frame.new_array("pos_relaxed", path[-1].positions)
    frames = [f for f in path + extras if np.abs(f.get_forces(False)).max() < MAX_FORCE]
    for frame in frames:
        frame.info = {
            "combination": slab.info["combination"],
            "settings": Path(recipe.teacher).name,
        }
    return frames


def _relaxation(
    start: Atoms, teacher: Calculator, recipe: GenerateRecipe
) -> tuple[list[Atoms], bool]:
    atoms = start.copy()
    atoms.calc = teacher
    frames: list[Atoms] = []
    optimiser = BFGS(atoms, logfile=None, maxstep=0.25)
    optimiser.H0 = _spring_hessian(atoms)
    optimiser.attach(lambda: frames.append(_labelled(atoms, teacher)))
    return frames, bool(optimiser.run(fmax=recipe.fmax, steps=recipe.max_steps))


def _spring_hessian(atoms: Atoms) -> np.ndarray:
    """A guess (3n, 3n) in eV/Å² from springs along bonds, which saves teacher calls."""
    i, j, distances, vectors = neighbor_list("ijdD", atoms, 3.5)
    bond = covalent_radii[atoms.numbers[i]] + covalent_radii[atoms.numbers[j]]
    stiffness = np.clip(20 / bond**2 * np.exp(-5 * (distances / bond - 1)), 0, 100)
    springs = np.einsum("e,ea,eb->eab", stiffness / distances**2, vectors, vectors)
    blocks = np.zeros((len(atoms), len(atoms), 3, 3))
    np.add.at(blocks, (i, i), springs)
    np.add.at(blocks, (i, j), -springs)
    hessian = blocks.transpose(0, 2, 1, 3).reshape(3 * len(atoms), -1)
    free = np.ones((len(atoms), 3))
    free[atoms.constraints[0].index] = 0
    return hessian * np.outer(free, free) + 1.5 * np.eye(len(hessian))


def _labelled(atoms: Atoms, teacher: Calculator) -> Atoms:
    frame = atoms.copy()
    forces = teacher.get_forces(frame)
    frame.calc = SinglePointCalculator(
        frame, energy=teacher.get_potential_energy(frame), forces=forces
    )
    return frame

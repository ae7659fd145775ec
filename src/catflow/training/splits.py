"""One network's data: what it learns from, and what it is validated on."""

from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from ase.data import atomic_numbers, chemical_symbols

from catflow.core.errors import InputError
from catflow.datasets.shards import Shard
from catflow.potentials.batch import Shape, image_reach, shape_holding
from catflow.potentials.checkpoint import Objective
from catflow.potentials.compilation import padded_size
from catflow.structures.geometry import reduced_cell
from catflow.structures.system import EnergyKind
from catflow.training.corpus import ELEMENTS, Corpus, Mapper, compositions
from catflow.training.recipe import Schedule, TrainRecipe

NEEDS = {"easy": "a reference geometry (pos_relaxed)", "force_field": "an energy and forces"}
MOST_HELD_OUT = 200  # adslabs, when a tenth of the data would be more


@dataclass(frozen=True)
class Split:
    """The validation set shares no adslab with the others."""

    training: Corpus
    replay: Corpus
    validation: Corpus

    @cached_property
    def learned(self) -> Corpus:
        """All that gradients are taken on."""
        return self.training + self.replay

    def energy_label(self) -> tuple[EnergyKind, str]:
        """The kind and settings of the energies, which must all be the same."""
        labels = (self.learned + self.validation).energy_labels
        if len(labels) > 1:
            unlike = " and ".join(f"{kind} energies ({how})" for kind, how in sorted(labels)[:2])
            raise InputError(
                f"unlike energies cannot be learned together: {unlike}; "
                "only `catflow train finetune` keeps them apart, and not those of its `replay`"
            )
        return next(iter(labels))

    def element_energies(self, known: dict[str, float]) -> dict[str, float]:
        """The energies per atom, nearest to `known`, that leave the network least to learn."""
        energies = np.zeros(ELEMENTS)
        energies[[atomic_numbers[symbol] for symbol in known]] = list(known.values())
        normal, moments = np.zeros((ELEMENTS, ELEMENTS)), np.zeros(ELEMENTS)
        for shard, rows in self.learned.shards():
            counts = compositions(shard)[rows].astype(float)
            normal += counts.T @ counts
            moments += counts.T @ (shard.energies[rows] - counts @ energies)
        energies += np.linalg.lstsq(normal, moments, rcond=1e-12)[0]
        return known | {
            chemical_symbols[n]: round(energies[n].item(), 6) for n in self.learned.elements
        }

    def shape(self, cutoff: float, nodes: int, mapper: Mapper = map) -> Shape:
        """A batch of about `nodes` atoms, which also holds any one structure."""
        corpus = self.learned + self.validation
        kinds = sorted(set().union(*corpus.map(partial(_sizes_and_reaches, cutoff), mapper)))
        sizes, reaches = [kind[0] for kind in kinds], [np.array(kind[1:]) for kind in kinds]
        # Structures repeat within a batch if there are too few to fill it.
        copies = nodes // sum(sizes) + 1
        shape = shape_holding(sizes * copies, reaches * copies, nodes)
        # Slots are padded and sent whole, so a few tiny structures must not multiply them.
        mean = sum(shard.sizes[rows].sum() for shard, rows in corpus.shards()) / len(corpus)
        enough = padded_size(int(1.2 * shape.nodes / mean), smallest=64, per_doubling=2)
        return shape._replace(slots=min(shape.slots, enough))


def _sizes_and_reaches(cutoff: float, shard: Shard, rows: np.ndarray) -> set[tuple[int, ...]]:
    (cells, pbcs), found = shard.lattices, set()
    for row in rows[np.unique(shard.adslabs[rows], return_index=True)[1]]:
        reach = image_reach(reduced_cell(cells[row], pbcs[row]), pbcs[row], cutoff + 0.01)
        found.add((int(shard.sizes[row]), *reach.tolist()))
    return found


def split(
    objective: Objective, schedule: Schedule, recipe: TrainRecipe, known: list[str], seen: Set[str]
) -> Split:
    """Read and check a network's data. Its first weights have `known` elements, `seen` adslabs."""
    names = schedule.data or recipe.data
    if not names:
        raise InputError("there is no training data: give --dataset, or `data` in the recipe")
    training = _labelled(names, objective)
    if given := schedule.validation or recipe.validation:
        validation = _labelled(given, objective)
    else:
        adslabs = np.random.default_rng(recipe.seed).permutation(sorted(training.adslabs)).tolist()
        fresh = [adslab for adslab in adslabs if adslab not in seen] or adslabs
        tenth = fresh[:: max(1, 10 * len(fresh) // len(adslabs))]
        validation = training.among(set(tenth[:MOST_HELD_OUT]))
    replay = _labelled(schedule.replay, objective) if schedule.replay else Corpus([])
    training, replay = (c.among(validation.adslabs, inside=False) for c in (training, replay))
    elements = {*training.elements, *replay.elements, *(atomic_numbers[s] for s in known)}
    validation = validation.made_of(sorted(elements))
    if not len(training) or not len(validation):
        raise InputError(
            f"{', '.join(names)}: too few adslabs to train on some and validate on others of the "
            f"same elements; each needs {NEEDS[objective]}"
        )
    found = Split(training, replay, validation)
    if objective == "force_field":
        found.energy_label()
    return found


def _labelled(names: list[str], objective: Objective) -> Corpus:
    corpus = Corpus.of(names, objective)
    if not len(corpus):
        raise InputError(f"{', '.join(names)}: no structure has {NEEDS[objective]}")
    return corpus

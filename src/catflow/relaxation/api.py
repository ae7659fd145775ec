"""Relaxation for ASE's Atoms."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ase import Atoms

from catflow.core.chunks import chunks
from catflow.core.progress import progress_bar
from catflow.datasets.spool import Spool
from catflow.potentials.checkpoint import Potential
from catflow.potentials.loading import PotentialLike, get_potential
from catflow.relaxation.engine import Relaxed, relax_systems
from catflow.relaxation.protocols import DEFAULT_PROTOCOL, Protocol, fit_together
from catflow.relaxation.scheduler import batch_nodes
from catflow.structures.convert import from_many, to_atoms
from catflow.structures.system import System

log = logging.getLogger(__name__)

BATCHES_AT_ONCE = 96  # enough that the half-empty last ones hardly count


def relax(
    atoms_list: Atoms | Iterable[Atoms],
    potential: PotentialLike = None,
    protocol: str | Protocol = DEFAULT_PROTOCOL,
    *,
    easy: str | Path | None = None,
    max_steps: int | None = None,
    fmax: float | None = None,
) -> list[Atoms]:
    """Relax copies of the structures in one batched call, and return them in the same order.

    Each has `id`, `status` (`converged`, `max_steps` or `failed`), `steps` and `fmax` (eV/Å) in
    `info`, and `anomalies` or the `reason` for a failure if there are any. `max_steps` limits
    all stages together.

    `potential` is `starter`, a checkpoint's folder, an outside model's short name or import path,
    an ASE calculator or a TorchSim model. `easy` is the Easy Potential that goes first:
    `starter`, a folder or `none`; by default the potential's own, if it has one.

    >>> [atoms.info["status"] for atoms in relax(read("mini"))]
    """
    originals = [atoms_list] if isinstance(atoms_list, Atoms) else list(atoms_list)
    pairs = list(zip(from_many(originals), originals, strict=True))
    models = get_potential(potential, easy)
    return _relax_pairs(pairs, *fit_together(models, protocol, max_steps, fmax))


def relax_spool(spool: Spool, potential: Potential, protocol: Protocol) -> Iterator[Atoms]:
    """`relax` for structures on disk, of which it holds some dozens of batches at a time."""
    potential.require_elements(spool.one_of_each_element)
    at_once = math.ceil(BATCHES_AT_ONCE * batch_nodes() * len(spool) / spool.atoms)
    with progress_bar("Relaxing", len(spool), "structures") as bar:
        for pairs in chunks(spool, at_once):
            yield from _relax_pairs(pairs, potential, protocol)
            bar.update(len(pairs))


def _relax_pairs(
    pairs: Sequence[tuple[System, Atoms]], potential: Potential, protocol: Protocol
) -> list[Atoms]:
    results = relax_systems([system for system, _ in pairs], potential, protocol)
    return [_annotated(result, atoms) for result, (_, atoms) in zip(results, pairs, strict=True)]


def _annotated(result: Relaxed, original: Atoms) -> Atoms:
    atoms = to_atoms(result.system, original)
    fmax = float("nan") if result.fmax is None else result.fmax
    atoms.info |= {"status": result.status, "steps": result.steps, "fmax": fmax}
    for key, text in (("anomalies", ",".join(result.anomalies)), ("reason", result.reason)):
        atoms.info.pop(key, None)
        if text:
            atoms.info[key] = text
    if result.reason:
        log.warning("%s failed: %s", result.system.label, result.reason)
    return atoms

"""The ways of relaxing that `relax.py` compares, all over the same weights."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import plain
from ase import Atoms
from ase.optimize import FIRE, LBFGS

from catflow import GNSCalculator
from catflow.potentials.batch import prepare, shape_holding, stack
from catflow.potentials.checkpoint import Potential
from catflow.potentials.gns import predict
from catflow.relaxation.engine import relax_systems
from catflow.relaxation.protocols import get_protocol
from catflow.relaxation.scheduler import batch_nodes
from catflow.structures.convert import to_atoms
from catflow.structures.system import System

PAPER, TORCHSIM = "the paper's procedure", "TorchSim FIRE, in flight"
ONE_AT_A_TIME = (PAPER, "ASE LBFGS", "ASE FIRE")
STEPS_BETWEEN_SWAPS = 5  # TorchSim's default

_predict = jax.jit(predict, static_argnums=(2, 3))


class End(NamedTuple):
    """Where one relaxation stopped."""

    system: System
    calls: int  # of any network
    converged: bool


def with_paper(systems: list[System], potential: Potential, steps: int, fmax: float) -> list[End]:
    """The paper's two stages. `steps` only ever shortens them."""
    name = "paper_two_stage" if potential.easy else "paper_mlff"
    protocol = get_protocol(name, has_easy=True, fmax=fmax)
    stages = tuple(replace(s, max_steps=min(s.max_steps, steps)) for s in protocol.stages)
    return [End(*plain.relax(s, potential, replace(protocol, stages=stages))) for s in systems]


def with_ase(
    optimiser: type, systems: list[System], potential: Potential, steps: int, fmax: float
) -> list[End]:
    """One of ASE's optimisers, with its defaults."""
    calculator, ends = GNSCalculator(potential.force_field), []
    for system in systems:
        atoms = to_atoms(system)
        atoms.calc, calculator.atoms = calculator, None
        run = optimiser(atoms, logfile=None)
        converged = run.run(fmax=fmax, steps=steps)
        ends.append(End(system.at(atoms.positions), run.nsteps + 1, bool(converged)))
    return ends


def with_catflow(
    name: str, systems: list[System], potential: Potential, steps: int, fmax: float
) -> list[End]:
    """A protocol. Each stage ends with a force call, and `skip_relaxed` begins with one."""
    protocol = get_protocol(name, potential.easy is not None, steps, fmax)
    extra = len(protocol.stages) + (protocol.skip_relaxed and len(protocol.stages) > 1)
    results = relax_systems(systems, potential, protocol)
    return [End(r.system, r.steps + extra, r.status == "converged") for r in results]


def with_torchsim(
    systems: list[System], potential: Potential, steps: int, fmax: float
) -> list[End]:
    """TorchSim's FIRE and in-flight batcher, with batches as large as catflow's."""
    import torch
    import torch_sim

    model = _TorchSimModel(systems, potential)
    start, update = torch_sim.optimizers.fire(model)
    states = [
        state
        for group in model.batches()
        for state in start(torch_sim.concatenate_states(list(map(model.state, group)))).split()
    ]
    batcher = torch_sim.InFlightAutoBatcher(
        model,
        memory_scales_with="n_atoms",
        max_memory_scaler=model.shape.nodes,
        max_iterations=steps // STEPS_BETWEEN_SWAPS,
    )
    batcher.load_states(states)
    is_done, state, done, finished = (
        torch_sim.generate_force_convergence_fn(fmax, include_cell_forces=False),
        None,
        None,
        [],
    )
    while (result := batcher.next_batch(state, done))[0] is not None:
        state, finished = result[0], finished + result[1]
        for _ in range(min(steps, STEPS_BETWEEN_SWAPS)):
            state = update(state)
        done = is_done(state, None)
    ends = []
    for index, end in enumerate(batcher.restore_original_order(finished + result[1])):
        system, (structure, rotation) = systems[index], model.prepared[index]
        moved = system.positions + (end.positions.numpy() - structure.positions) @ rotation.T
        ends.append(End(system.at(moved), model.calls[index], bool(torch.all(is_done(end, None)))))
    return ends


class _TorchSimModel:
    """catflow's batched network. TorchSim has no constraints, so fixed atoms get no force."""

    compute_forces, compute_stress = True, False

    def __init__(self, systems: list[System], potential: Potential) -> None:
        import torch

        self.device, self.dtype = torch.device("cpu"), torch.float32
        self.size = potential.force_field.architecture
        self.params = jax.device_put(potential.force_field.params)
        self.prepared = [prepare(system, self.size.cutoff) for system in systems]
        structures = [structure for structure, _ in self.prepared]
        # TorchSim fills a batch by atoms alone, so there must be slots for the smallest.
        sizes, reaches = [int(s.size) for s in structures], [s.reach for s in structures]
        self.shape = shape_holding(sizes, reaches, batch_nodes())
        self.calls = [0] * len(systems)

    def batches(self) -> Iterator[list[int]]:
        """Consecutive structures, as many at a time as the network takes."""
        group, atoms = [], 0
        for index, (structure, _) in enumerate(self.prepared):
            if atoms + structure.size > self.shape.nodes:
                yield group
                group, atoms = [], 0
            group.append(index)
            atoms += structure.size
        yield group

    def state(self, index: int) -> Any:
        """FIRE ignores masses, so they can say which structure an atom belongs to."""
        from torch_sim.io import atoms_to_state

        own = self.prepared[index][0]
        atoms = Atoms(own.numbers, own.positions, cell=own.cell, pbc=True)
        atoms.set_masses([index + 1] * len(atoms))
        return atoms_to_state(atoms, self.device, self.dtype)

    def __call__(self, state: Any) -> dict[str, Any]:
        import torch

        starts = np.flatnonzero(np.diff(state.system_idx.numpy(), prepend=-1))
        members, parts = [], np.split(state.positions.numpy(), starts[1:])
        for mass, positions in zip(state.masses[starts].tolist(), parts, strict=True):
            members.append(self.prepared[int(mass) - 1][0]._replace(positions=positions))
            self.calls[int(mass) - 1] += 1
        batch = stack(members, self.shape)
        (forces,), (energy,) = jax.device_get(_predict(self.params, batch, self.shape, self.size))
        forces = (forces * batch.free[..., None])[batch.numbers > 0]
        return {"energy": torch.tensor(energy[: len(members)]), "forces": torch.tensor(forces)}


METHODS: dict[str, Callable[[list[System], Potential, int, float], list[End]]] = {
    PAPER: with_paper,
    "ASE LBFGS": partial(with_ase, LBFGS),
    "ASE FIRE": partial(with_ase, FIRE),
    TORCHSIM: with_torchsim,
    **{
        f"catflow {name}": partial(with_catflow, name)
        for name in ("mlff", "two_stage", "two_stage_bfloat16")
    },
}

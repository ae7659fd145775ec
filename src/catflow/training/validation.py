"""A network's errors on fixed examples."""

from collections.abc import Callable, Iterable
from functools import partial

import jax
import numpy as np

from catflow.potentials.architecture import Architecture
from catflow.potentials.batch import Shape
from catflow.potentials.gns import Params, predict
from catflow.training.batches import collate, groups
from catflow.training.objectives import Example


def validator(
    architecture: Architecture, shape: Shape, examples: Iterable[Example]
) -> Callable[[Params], dict[str, float]]:
    """Errors on free atoms, per component, beside the error of predicting zero."""
    batches = [collate(group, shape) for group in groups(examples, shape)]
    network = jax.jit(partial(predict, shape=shape, architecture=architecture))

    def errors(params: Params) -> dict[str, float]:
        forces, targets, energies, params = [], [], [], jax.device_put(params)
        for batch in batches:
            predicted = jax.device_get(network(params, batch.structure))
            forces.append(predicted.forces[0][batch.structure.free])
            targets.append(batch.forces[batch.structure.free])
            energies.append((predicted.energy[0] - batch.energy)[batch.structure.size > 0])
        target = np.concatenate(targets)
        return {
            "force_mae": float(np.abs(np.concatenate(forces) - target).mean()),
            "force_mae_of_zero": float(np.abs(target).mean()),
            "energy_mae": float(np.abs(np.concatenate(energies)).mean()),
        }

    return errors

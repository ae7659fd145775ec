import numpy as np
import pytest
from ase.calculators.emt import EMT

import catflow

STRUCTURES = catflow.read("mini@4:")


class Faulty(EMT):
    """EMT, with forces that pass through `fault`."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def calculate(self, atoms, *arguments):
        super().calculate(atoms, *arguments)
        self.results["forces"] = self.fault(self.results["forces"], atoms)


def failures(potential, **options):
    found = catflow.check_potential(potential, STRUCTURES, **options)
    return {check.name for check in found.checks if check.status == "failed"}


def wrapping(forces, atoms):
    atoms.wrap()
    return forces


def test_the_command_passes_emt_and_fails_a_model_without_the_elements(cli):
    code, table = cli("check-potential", "--potential=ase.calculators.emt:EMT", "--dataset=mini@4:")
    assert (code, table.count("passed"), table.count("failed")) == (0, 10, 0)
    code, table = cli("check-potential", "--potential=ase.calculators.tip3p:TIP3P")
    assert (code, "the potential raised" in table) == (1, True)


def test_the_starter_conforms():
    assert failures("starter") == set()


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        (lambda f, atoms: f[1:], "shapes and finite values"),
        (lambda f, atoms: np.vstack([[np.nan] * 3, f[1:]]), "shapes and finite values"),
        (lambda f, atoms: f + np.random.default_rng().normal(0, 0.1, f.shape), "repeat"),
        (lambda f, atoms: f + 0.01 * atoms.positions.mean(axis=0), "translation"),
        (lambda f, atoms: f * (1, 1, 1.1), "rotation"),
        (lambda f, atoms: f[np.argsort(atoms.numbers)], "permutation"),
        (lambda f, atoms: f * (1 + 0.01 * atoms.get_distance(0, 1)), "periodic image"),
        (lambda f, atoms: f / len(atoms), "supercell"),
        (wrapping, "input unchanged"),
    ],
)
def test_each_fault_fails_its_check(fault, check):
    assert check in failures(Faulty(fault))


def test_only_a_model_that_claims_it_needs_a_gradient():
    assert failures(Faulty(lambda f, _: 1.1 * f)) == {"forces are the gradient"}
    assert failures(Faulty(lambda f, _: 1.1 * f), direct_forces=True) == set()

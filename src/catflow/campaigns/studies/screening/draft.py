"""From a recipe to its slabs, adsorbates and placements."""

from dataclasses import asdict, replace

from ase.symbols import Symbols

from catflow.campaigns.studies.interface import Draft, Study
from catflow.campaigns.studies.periodic import CODES
from catflow.campaigns.studies.screening.recipe import Recipe
from catflow.core.errors import InputError
from catflow.core.hashing import digest
from catflow.datasets.surfaces import as_adsorbates, read_slabs
from catflow.flows.screen_adsorption import ScreenAdsorptionMaker
from catflow.structures.molecules import Adsorbate
from catflow.structures.surface import facing, heights, slab_axis
from catflow.structures.system import System

TOP_LAYER = 0.5  # Å
ENERGIES = {
    "none": "DFT single points at the ML minima, which lie above the DFT minima",
    "guided": "DFT minima",
    "native": "DFT minima",
}


def draft_screening(study: Study, recipe: Recipe, recipe_name: str) -> Draft:
    """Read the slabs and the adsorbates, and check everything that can be before any work."""
    if not recipe.dataset:
        raise InputError(f"{recipe_name}: there are no slabs or bulks: give --dataset")
    adsorbates = as_adsorbates(recipe.adsorbates, recipe.binding)
    every = read_slabs(recipe.dataset, recipe.cut)
    wanted = recipe.named([slab.id for slab in every])
    chosen = [index for index in recipe.order(len(every)) if index in wanted][: recipe.sample]
    slabs = [every[index] for index in sorted(chosen)]
    maker = recipe.maker().with_one_cutoff(every, adsorbates)
    name = recipe.campaign_name(recipe_name)
    recipe = _as_it_runs(recipe, maker)
    return Draft(
        study=study,
        recipe=recipe,
        maker=maker,
        name=name,
        identity=_identity(recipe, maker, every, adsorbates),
        members=dict(enumerate(maker.members(slabs, adsorbates))),
        label=recipe.dft_label,
        program=recipe.dft,
        symbols=maker.elements(slabs, adsorbates),
        quota=recipe.screen.top_k,
        about={
            "slabs": [_description(slab) for slab in slabs],
            "reactions": list(maker.reactions(adsorbates).items()),  # a name may be no key
            "binding": [_binding(adsorbate) for adsorbate in adsorbates if adsorbate.is_own],
            "method": _method(recipe),
        },
    )


def settings_line(recipe: Recipe) -> str:
    """The code, its preset and the one cutoff."""
    if recipe.validate.code == "qe":
        qe = recipe.qe
        theory = f"{qe.input_dft.upper()}, {qe.ecutwfc:g} and {qe.ecutrho:g} Ry"
    else:
        theory = f"GGA={recipe.vasp.incar.get('GGA', 'PE')}, {recipe.vasp.incar['ENCUT']:g} eV"
    return f"{CODES[recipe.validate.code]}, {theory}, preset {recipe.dft.preset}"


def _as_it_runs(recipe: Recipe, maker: ScreenAdsorptionMaker) -> Recipe:
    """With the cutoffs that were chosen, and paths that hold in any folder."""
    relaxer = maker.relax_maker
    relax = replace(recipe.relax, potential=relaxer.potential, easy=relaxer.easy)
    code = {recipe.validate.code: maker.dft_maker.dft} if maker.dft_maker else {}
    return replace(recipe, relax=relax, **code)  # type: ignore[arg-type]


def _identity(
    recipe: Recipe, maker: ScreenAdsorptionMaker, slabs: list[System], adsorbates: list[Adsorbate]
) -> str:
    """A campaign can grow by adsorbates of the library, random sites and candidates."""
    dft = recipe.dft and (asdict(recipe.dft), recipe.validate.continuation, recipe.validate.fmax)
    content = [(slab.id, slab.geometry_hash, slab.tags, slab.fixed, slab.spins) for slab in slabs]
    own = {a.name: a.checksum for a in adsorbates if a.is_own}
    return digest(maker.relax_maker.fingerprint, dft, asdict(recipe.gas), recipe.seed, content, own)


def _description(slab: System) -> str:
    axis = slab_axis(slab)
    assert axis is not None
    z = heights(slab, axis)[1]
    z = z * facing(slab, z)
    whole, top = (
        Symbols(numbers).get_chemical_formula()
        for numbers in (slab.numbers, slab.numbers[z > z.max() - TOP_LAYER])
    )
    spins = "" if slab.spins is None else f"; {(slab.spins < 0).sum()} moments start opposed"
    return f"{slab.id}: {whole}, with {top} on top and {slab.fixed.sum()} atoms fixed{spins}"


def _binding(adsorbate: Adsorbate) -> str:
    atoms = (f"{adsorbate.atoms.symbols[atom]} (atom {atom})" for atom in adsorbate.binding)
    return f"{adsorbate.name} by {' or '.join(atoms)}"


def _method(recipe: Recipe) -> str:
    if not recipe.dft:
        return "The potential alone has ranked the minima, so there are no adsorption energies."
    return (
        "E_ads is the energy of the reaction, with no zero-point or thermal terms, from "
        f"{ENERGIES[recipe.validate.continuation]} ({settings_line(recipe)})."
    )

"""What a plan says about its potential, so that nobody relies on one unawares."""

from catflow.potentials.checkpoint import STARTER, Checkpoint, Potential


def describe_potential(name: str, potential: Potential, command: str) -> list[str]:
    """The potential's name and measured errors, or else the `command` that would measure them."""
    model = potential.force_field
    if not isinstance(model, Checkpoint):
        return [f"{name}: an outside model, which catflow has not measured. To do so:", command]
    title = f"{name}: a small model, meant for trying things out" if name == STARTER else name
    return [title, *(_errors(model) or ["its error has not been measured. To do so:", command])]


def _errors(checkpoint: Checkpoint) -> list[str]:
    errors, training = checkpoint.errors, checkpoint.training

    def figure(title: str, key: str, unit: str, baseline: str = "", trivial: str = "") -> str:
        beside = f" ({trivial}: {errors[baseline]:.3f})" if baseline in errors else ""
        return f"{title} {errors[key]:.3f}{unit}{beside}" if key in errors else ""

    force = figure("force MAE", "force_mae", " eV/Å", "force_mae_of_zero", "zero force")
    validation = ", ".join(filter(None, [force, figure("energy MAE", "energy_mae", " eV")]))
    adwt = figure("ADwT", "adwt", "", "adwt_unrelaxed", "no relaxation")
    lines = []
    if validation:
        own = f"its validation set, against {checkpoint.labels} labels"
        lines += [validation, f"on {training.get('validated_on', own)}"]
    if adwt:
        lines.append(f"{adwt} on {training.get('evaluated_on', 'an unnamed set')}")
    return lines

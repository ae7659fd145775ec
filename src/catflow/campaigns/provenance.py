"""What a report says of how its figures came about."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import Any

from catflow.campaigns.store import Document

LIBRARIES = ("catflow", "ase", "matplotlib", "numpy", "scipy")

Provenance = dict[str, dict[str, str]]  # entries, by title


def provenance(
    campaign: Document,
    settings: Mapping[str, Any],
    programs: Mapping[str, str],
    checksums: Mapping[str, str],
) -> Provenance:
    """`programs` has the version of each, and `settings` the part of the recipe that was used."""
    versions = {
        "begun": f"{campaign['created']:%Y-%m-%d}, by catflow {campaign['catflow_version']}",
        "engine": campaign["engine"]["name"],
        **programs,
        **{f"{library}, for this page": version(library) for library in LIBRARIES},
    }
    # A site's accounts and paths are nothing to pass on.
    shown = {key: value for key, value in settings.items() if key != "cluster"}
    return {
        "Settings": dict(_dotted(shown)),
        "Versions": {name: text for name, text in versions.items() if text},
        "Checksums": {"settings and data set": campaign["identity"], **checksums},
    }


def periodic_provenance(campaign: Document, code: str, documents: Sequence[Any]) -> Provenance:
    """That of a campaign with a potential and the `code` qe or vasp, from some of its results."""
    settings = dict(campaign["recipe"])
    codes = {name: settings.pop(name) for name in ("qe", "vasp")}
    calculations = [document for document in documents if document.kind != "relaxation"]
    versions = {document.run.get("version", "unknown") for document in calculations}
    checksums = {
        f"network {name}": checksum
        for document in documents
        for name, checksum in getattr(document, "potential", {}).items()
    }
    files = {
        e: c for d in calculations for e, c in d.parameters.get("pseudopotentials", {}).items()
    }
    checksums |= {f"pseudopotential {element}": files[element] for element in sorted(files)}
    program = {"pw.x" if code == "qe" else "VASP": ", ".join(sorted(versions))}
    return provenance(campaign, settings | {code: codes.get(code)}, program, checksums)


def _dotted(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each setting that has a value, under the key that `--set` knows it by."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        elif value is not None and value != []:
            yield prefix + key, str(value)

"""The kinds of stored result."""

from collections.abc import Mapping
from typing import Any

from catflow.flows.documents import DFTDoc, RelaxationDoc
from catflow.flows.molecular_documents import MolecularDoc

KINDS: dict[str, type[RelaxationDoc | DFTDoc | MolecularDoc]] = {
    "relaxation": RelaxationDoc,
    "single_point": DFTDoc,
    "dft_relaxation": DFTDoc,
    "molecular": MolecularDoc,
}


def parse_result(stored: Mapping[str, Any]) -> Any:
    """The document of a stored result or of a job's output."""
    return KINDS[stored["kind"]](**stored)

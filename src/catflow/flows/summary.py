"""The comparison and summary jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jobflow import JobConfig, Maker, OnMissing, job

from catflow.analysis.comparison import COMPARISONS, Comparison
from catflow.analysis.statistics import Summary, summarise
from catflow.flows.packing import Packed, unpack
from catflow.flows.pairing import compare, failed
from catflow.flows.stages import STAGES


@dataclass
class CompareMaker(Maker):
    """Join results into comparisons. The job runs even if some of its parents have crashed."""

    name: str = "compare"

    @job(config=JobConfig(on_missing_references=OnMissing.NONE))
    def make(
        self, structures: Sequence[Packed], results: Sequence[Mapping[str, Any]]
    ) -> list[Comparison]:
        """`results` has each structure's documents, by role."""
        comparisons = []
        for structure, own in zip(structures, results, strict=True):
            own = {r: result for r, result in own.items() if result or not STAGES[r].is_optional}
            comparison = compare(unpack(structure), own)
            if comparison.status == "pending":
                role = next(role for role, result in own.items() if result is None)
                comparison = failed(comparison, role, "its job gave no output")
            comparisons.append(comparison)
        return comparisons


@dataclass
class SummaryMaker(Maker):
    """The figures of a set of comparisons."""

    name: str = "summarise"

    @job(output_schema=Summary)
    def make(self, comparisons: Sequence[Comparison] | str) -> Summary:
        """A job whose output is the `Summary`. Engines handle JSON far quicker than a list."""
        if isinstance(comparisons, str):
            comparisons = COMPARISONS.validate_json(comparisons)
        return summarise(comparisons)

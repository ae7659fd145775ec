"""The comparison and summary jobs."""

from collections.abc import Sequence
from dataclasses import dataclass

from jobflow import JobConfig, Maker, OnMissing, job

from catflow.analysis.comparison import Comparison
from catflow.analysis.statistics import Summary, summarise
from catflow.flows.documents import RelaxationDoc, SinglePointDoc, SystemDoc
from catflow.flows.pairing import STAGES, compare, failed


@dataclass
class CompareMaker(Maker):
    """Join results into comparisons. The job runs even if some of its parents have crashed."""

    name: str = "compare"

    @job(config=JobConfig(on_missing_references=OnMissing.NONE))
    def make(
        self,
        structures: Sequence[SystemDoc],
        relaxations: Sequence[RelaxationDoc | None],
        predicted: Sequence[SinglePointDoc | None],
        references: Sequence[SinglePointDoc | None],
    ) -> list[Comparison]:
        """All four lists have one entry for each structure."""
        comparisons = []
        for structure, *results in zip(structures, relaxations, predicted, references, strict=True):
            comparison = compare(structure, *results)  # type: ignore[arg-type]
            if comparison.status == "pending":
                role = list(STAGES)[results.index(None)]
                comparison = failed(comparison, role, "its job gave no output")
            comparisons.append(comparison)
        return comparisons


@dataclass
class SummaryMaker(Maker):
    """The figures of a set of comparisons."""

    name: str = "summarise"

    @job(output_schema=Summary)
    def make(self, comparisons: Sequence[Comparison]) -> Summary:
        """A job whose output is the `Summary`."""
        return summarise(comparisons)

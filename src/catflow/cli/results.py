"""`catflow table`."""

from typing import Annotated, Literal

from typer import Option

from catflow.cli.options import Campaigns


def table(
    campaigns: Campaigns = None,
    style: Annotated[Literal["text", "json", "csv", "md", "latex"], Option("--format")] = "text",
    per_structure: Annotated[
        bool, Option("--per-structure", help="One line for each structure.")
    ] = False,
) -> None:
    """Print the campaigns' figures, with bootstrap intervals."""
    from catflow.analysis.tables import structure_table, summary_table
    from catflow.campaigns.store import existing_store
    from catflow.campaigns.summaries import current_comparisons, summary_rows

    with existing_store() as store:
        found = current_comparisons(store, campaigns or [])
        print(
            structure_table(found, style)
            if per_structure
            else summary_table(summary_rows(store, found), style)
        )


COMMANDS = (table,)

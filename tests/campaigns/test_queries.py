"""The queries of docs/queries.md give the figures of `catflow table`."""

import json
import re
from pathlib import Path

import pytest
from results import REASON, simulated, store_campaign

from catflow.analysis.comparison import Comparison
from catflow.campaigns.studies.validation.summaries import store_summary

PAGE = Path(__file__).parents[2] / "docs" / "queries.md"
NAME, BASELINE = "$where", "a_b&c"


def agrees(found, row, prefix=""):
    keys = set(found) - {"_id"} - ({"n_failed"} if prefix else set())
    return keys and {key: found[key] for key in keys} == pytest.approx(
        {key: row[prefix + key] for key in keys}
    )


def test_the_documented_queries_reproduce_the_tables(store, cli):
    comparisons = simulated(40, failures=3)
    for index, c in enumerate(comparisons):
        c.adsorbate, c.elements = ("CO", "HO")[index % 2], ["Cu", "Pt"][: 1 + (index % 3 > 0)]
    comparisons[-1].adsorbate = "N"  # a group that has no pair
    comparisons[0] = comparisons[0].model_copy(
        update={"status": "no_reference", "delta_e": None, "rmsd": None}
    )
    store_campaign(store, NAME, [*comparisons, Comparison(id="=1+1", status="pending")])
    store_campaign(store, BASELINE, simulated(30, seed=1))
    store_summary(store, NAME)

    found = {"db": store.database, "name": NAME, "baseline": BASELINE}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)), found)

    def table(*arguments):
        return json.loads(cli("table", "--format=json", *arguments)[1])

    (row,) = table(NAME)
    assert (row["n"], row["n_failed"], row["n_pending"]) == (39, 3, 1)
    assert agrees(found["all_pairs"][0], row)
    assert agrees(found["anomaly_free"][0], row, "anomaly_free_")
    assert agrees(found["interval"], row)
    for by in ("adsorbate", "element"):
        for group, line in zip(found[f"by_{by}"], table(NAME, f"--by={by}"), strict=True):
            assert group["_id"] == line[by]
            assert agrees(group, line)
    assert found["paired"][0]["n"] == 30
    assert agrees(found["paired"][0], *table(BASELINE, NAME, "--paired"))
    assert found["failures"] == [{"_id": f"DFT at the ML minimum: {REASON}", "count": 3}]
    assert len(found["worst"]) == round(row["share_above"] * row["n"]) > 0

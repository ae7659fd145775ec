"""`catflow report`, on simulated campaigns in a real database."""

import json
import os
import re
import shutil
import subprocess
from html import escape, unescape
from pathlib import Path

import pytest
from results import simulated, store_campaign

from catflow.analysis.comparison import Comparison
from catflow.campaigns.results import write_reports
from catflow.core.errors import InputError
from catflow.core.paths import home_dir

NAME = "<script>alert(1)</script>"
IDS = ["</script><img src=x>", "=1+1", "$where$", "a_b&c", "$\\frac$"]
SECTIONS = ["verdict", "tables", "figures", "failures", "worst", "structures", "settings"]
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
QUIET = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
QUIET += " --disable-component-update --disable-sync"


def hostile():
    comparisons = simulated(4, failures=1)
    for c, name in zip(comparisons, IDS, strict=True):
        c.id, c.adsorbate, c.elements = name, "CO", ["Pt"]
    return comparisons


def test_the_page_is_whole_offline_and_keeps_names_as_text(store, cli):
    store_campaign(store, NAME, hostile(), dataset="id", paper="mlff")
    path = Path(cli("report", "--figures=pdf")[1].strip())
    page = path.read_text()
    assert path.parent == home_dir() / "reports"
    assert re.findall(r'<section id="(\w+)"', page) == SECTIONS
    assert {link[:5] for link in re.findall(r'src="(.*?)"', page)} == {"data:"}
    assert not re.search(r'https?:|href="[^#]', page)
    assert page.count("<script") == page.count("</script") == 2
    assert escape(NAME) in page
    assert "-0.080 to -0.060" in page
    columns = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    assert columns[0]["values"] == IDS
    figures = list(path.parent.glob("*-figures/*.pdf"))
    assert len(figures) == page.count("<img")
    assert {"delta_e_rmsd", "traces", "worst", "campaigns"} <= {
        figure.stem.rpartition("-")[2] for figure in figures
    }
    assert all(figure.read_bytes().startswith(b"%PDF") for figure in figures)


def test_campaigns_without_any_pair_get_a_report(store, tmp_path):
    store_campaign(store, "waiting", [Comparison(id="a", status="pending")])
    store_campaign(store, "failing", simulated(0, failures=2))
    bare = {"status": "no_reference", "delta_e": None, "rmsd": None, "energy_gained": 0.25}
    store_campaign(store, "bare", [c.model_copy(update=bare) for c in simulated(1)])
    page = write_reports(store, [], tmp_path / "r.html")[0].read_text()
    assert page.count("<p>No structure has been validated by DFT") == 2
    assert "DFT went down by another 0.250 eV" in page
    with pytest.raises(InputError, match=r"must end in \.html"):
        write_reports(store, [], tmp_path / "data.extxyz")


@pytest.mark.skipif(not BROWSER, reason="there is no Chromium on PATH")
def test_a_browser_sorts_the_structures(store, tmp_path):
    store_campaign(store, NAME, comparisons := hostile())
    path = write_reports(store, [], tmp_path / "r.html")[0]
    click = (
        "[...document.querySelectorAll('th button')].find(b => b.textContent == 'ΔE (eV)').click()"
    )
    path.write_text(path.read_text().replace("</body>", f"<script>{click};{click}</script>"))
    options = [*QUIET.split(), f"--user-data-dir={tmp_path / 'browser'}"]
    options += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [BROWSER, *options, "--dump-dom", path.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    table = shown.partition('<section id="structures">')[2].partition("</section>")[0]
    names = [unescape(name) for name in re.findall(r'<tr><td class="text">([^<]*)</td>', table)]
    assert names == [c.id for c in sorted(comparisons[:4], key=lambda c: -c.delta_e)] + IDS[4:]

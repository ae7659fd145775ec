import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from datasets.archives import IS2RE, is2re_member, s2ef_members, serving, write_tar
from support import adslab

import catflow
from catflow.campaigns.drafts import draft_campaigns
from catflow.core import downloads
from catflow.core.errors import CatflowError, InputError
from catflow.datasets import catalogue
from catflow.datasets.files import read_systems
from catflow.datasets.shards import Shard

S2EF = "s2ef_train_200K"
SPLITS = ["10k/train", "all/val_id", "all/val_ood_ads", "all/val_ood_cat", "all/val_ood_both"]


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with serving(tmp_path / "served") as running:
        monkeypatch.setenv("CATFLOW_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("CATFLOW_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("CATFLOW_MIRROR", running.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloads, "PAUSES", (0,))
        yield running


@pytest.fixture
def publish(monkeypatch):
    """Write an archive, and make its checksum the official one."""

    def write(file, members, folder="served"):
        md5 = write_tar(Path(folder, file), members)
        for name, dataset in catalogue.OC20.items():
            if dataset.archive.file == file:
                archive = replace(dataset.archive, md5=md5)
                monkeypatch.setitem(catalogue.OC20, name, replace(dataset, archive=archive))
        return Path(folder, file)

    return write


def is2re():
    members = {f"{IS2RE}/data/is2re/all/train/data.lmdb": b"never opened"}
    for number, split in enumerate(SPLITS):
        members |= is2re_member(split, [adslab()] * 2, first_sid=10 * number)
    return members


def s2ef(numbers=(10, 2), frames=3):
    members = {}
    for number in numbers:
        members |= s2ef_members(S2EF, number, [adslab()] * frames)
    return dict(sorted(members.items(), key=lambda item: "txt" in item[0]))


def ids(name):
    return [system.id for system in read_systems([name])]


def kept():
    """The endings of all files in the cache, locks aside."""
    return {path.suffix for path in Path("cache").rglob("*") if path.is_file()} - {".lock"}


def test_one_download_gives_all_four_validation_splits(cli, server, publish):
    publish(f"{IS2RE}.tar.gz", is2re())
    assert cli("data", "fetch", "ood_both")[1].startswith("ood_both: 2 structures")
    assert cli("data", "fetch", "id", "ood_ads", "ood_cat", "mini")[0] == 0
    assert server.starts == [0]
    assert [ids(name)[0] for name in catalogue.VALIDATION] == ["10", "20", "30", "40"]
    atoms = catflow.read("ood_both@1")[0]
    assert atoms.info["y_relaxed"] == -41
    assert atoms.arrays["pos_relaxed"] == pytest.approx(adslab().positions + 0.1, abs=1e-5)
    assert catalogue.find("is2re_10k") is None
    assert not list(Path("cache").rglob("*.gz")) + list(Path("cache").rglob("*.lmdb"))


def test_a_kept_archive_gives_another_set_without_a_download(cli, server, publish):
    publish(f"{IS2RE}.tar.gz", is2re())
    cli("data", "fetch", "id", "--keep-archive")
    cli("data", "fetch", "is2re_10k")
    assert (server.starts, ids("is2re_10k"), kept()) == ([0], ["0", "1"], {".safetensors"})


@pytest.mark.parametrize("workers", [1, 2])
def test_s2ef_frames_get_adsorption_energies(cli, publish, workers):
    publish(f"{S2EF}.tar", s2ef())
    cli("data", "fetch", "s2ef_200k", "--workers", workers)
    systems = read_systems(["s2ef_200k"])
    assert [system.id for system in systems] == ["2-0", "2-1", "2-2", "10-0", "10-1", "10-2"]
    assert [system.energy.value for system in systems] == [-0.5, -1.5, -2.5] * 2
    assert systems[0].energy.kind == "adsorption"
    assert systems[0].forces == pytest.approx(np.sin(adslab().positions), abs=1e-6)
    assert systems[0].fixed.tolist() == (adslab().get_tags() == 0).tolist()
    assert kept() == {".safetensors"}


@pytest.mark.parametrize(("ranges", "starts"), [(True, 3000), (False, 2000)])
def test_a_broken_download_resumes(cli, server, publish, ranges, starts):
    publish(f"{S2EF}.tar", s2ef())
    server.cuts, server.ranges = [1000, 2000, 0], ranges
    with pytest.raises(CatflowError, match="will resume"):
        cli("data", "fetch", "s2ef_200k")
    assert catalogue.find("s2ef_200k") is None
    cli("data", "fetch", "s2ef_200k", "--workers", 1)
    assert server.starts == [0, 1000, starts, 3000 * ranges]
    assert len(ids("s2ef_200k")) == 6


def test_a_kill_during_conversion_loses_only_the_files_in_hand(server):
    md5 = write_tar(Path(f"served/{S2EF}.tar"), s2ef(range(12), frames=200))
    code = "from catflow.cli.main import main; main()"
    command = [sys.executable, "-c", code, "data", "fetch", "s2ef_200k", "--md5", md5]
    with subprocess.Popen([*command, "--workers", "2"]) as process:
        while not (done := list(Path("cache").rglob(".*.done"))):
            assert process.poll() is None
            time.sleep(0.01)
        workers = psutil.Process(process.pid).children()
        process.kill()
    shard = done[0].with_name(f"{int(done[0].name.split('.')[1]):06}-000000.safetensors")
    written = shard.stat().st_mtime_ns
    assert catalogue.find("s2ef_200k") is None
    subprocess.run([*command, "--workers", "1"], check=True)
    assert not [w for w in workers if w.is_running() and w.status() != psutil.STATUS_ZOMBIE]
    assert (catalogue.find("s2ef_200k") / shard.name).stat().st_mtime_ns == written
    assert ids("s2ef_200k") == [f"{n}-{frame}" for n in range(12) for frame in range(200)]
    assert (server.starts, kept()) == ([0], {".safetensors"})


@pytest.mark.parametrize("folder", ["served", "data"])
def test_nothing_is_present_after_a_wrong_checksum(cli, folder):
    archive = Path(folder, f"{S2EF}.tar")
    md5 = write_tar(archive, s2ef())
    with pytest.raises(CatflowError, match=f"md5 is {md5}, not f8d0909c"):
        cli("data", "fetch", "s2ef_200k")
    assert (catalogue.find("s2ef_200k"), kept(), archive.exists()) == (None, set(), True)


def test_a_full_disk_is_found_before_the_download(cli, server, publish, monkeypatch):
    publish(f"{IS2RE}.tar.gz", is2re())
    monkeypatch.setattr("catflow.datasets.fetch.remote_size", lambda _: 8_100_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=9e9))
    with pytest.raises(
        CatflowError, match=r"12 GB is needed .*3\.6 GB for one LMDB.*9\.0 GB is free"
    ):
        cli("data", "fetch", "id")
    assert server.starts == []


def test_no_member_writes_outside_the_cache(cli, publish, tmp_path):
    members = is2re()
    content = members.pop(f"{IS2RE}/data/is2re/all/val_id/data.lmdb")
    outside = tmp_path / "outside"
    strays = {
        f"{IS2RE}/data/is2re/all/val_id/data.lmdb": str(outside),
        f"{outside}/is2re/all/val_id/data.lmdb": content,
        "../../../outside": b"x",
    }
    publish(f"{IS2RE}.tar.gz", strays | members)
    publish(f"{S2EF}.tar", {f"../../../../outside/{name}": v for name, v in s2ef().items()})
    cli("data", "fetch", "id", "s2ef_200k", "--workers", 1)
    assert (ids("id"), len(ids("s2ef_200k"))) == (["10", "11"], 6)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "served"]


@pytest.mark.parametrize("unpack", [False, True])
def test_catflow_data_is_used_instead_of_the_network(cli, server, publish, unpack):
    archives = [publish(f"{IS2RE}.tar.gz", is2re(), "data"), publish(f"{S2EF}.tar", s2ef(), "data")]
    for archive in archives if unpack else []:
        shutil.unpack_archive(archive, "data")
        archive.unlink()
    before = sorted(Path("data").rglob("*"))
    with pytest.raises(InputError, match="`catflow data fetch s2ef_200k` to convert"):
        catflow.read("s2ef_200k")
    cli("data", "fetch", "ood_cat", "s2ef_200k", "--workers", 1)
    assert (ids("ood_cat"), len(ids("s2ef_200k"))) == (["30", "31"], 6)
    assert (server.starts, sorted(Path("data").rglob("*"))) == ([], before)


def test_shards_can_be_carried_to_another_machine(cli, publish):
    publish(f"{S2EF}.tar", s2ef())
    cli("data", "fetch", "s2ef_200k", "--workers", 1)
    os.renames("cache/data/shards", "data/shards")
    rows = {line.split()[0]: line for line in cli("data", "list")[1].splitlines()}
    assert rows["s2ef_200k"].endswith(str(Path("data/shards/s2ef_200k").absolute()))
    assert rows["ood_both"].split()[1:] == ["25,000", "8.1", "GB", "82", "MB", "absent"]
    assert len(ids("s2ef_200k")) == 6


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"2.txt.xz": None}, r"2\.txt\.xz is missing"),
        ({"2.extxyz.xz": b"not xz"}, r"2\.extxyz\.xz and 2\.txt\.xz cannot be read"),
        ({"2.txt.xz": None, "2.txt": b"random2,frame0,1.0\n"}, "cannot be read together"),
    ],
)
def test_a_damaged_member_is_named_and_the_download_kept(cli, publish, change, cause):
    members = s2ef() | {f"{S2EF}/{S2EF}/{name}": content for name, content in change.items()}
    publish(f"{S2EF}.tar", {name: content for name, content in members.items() if content})
    with pytest.raises(InputError, match=cause):
        cli("data", "fetch", "s2ef_200k", "--workers", 1)
    assert catalogue.find("s2ef_200k") is None
    assert ".tar" in kept()


def test_an_archive_without_the_split_says_so(cli, publish):
    publish(f"{IS2RE}.tar.gz", is2re())
    with pytest.raises(InputError, match="does not hold is2re/100k/train"):
        cli("data", "fetch", "is2re_100k")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["id", "ood_bth"], "did you mean 'ood_both'"),
        (["id", "--mirror", "some/folder"], "set CATFLOW_DATA"),
        (["id", "--workers", "0"], "above zero"),
        (["id", "--md5", "../x"], "32 digits"),
        (["id", "s2ef_2m", "--md5", "0" * 32], "one archive"),
        (["id"], r"tar\.gz: HTTP Error 404"),
    ],
)
def test_bad_requests_name_their_cause(cli, arguments, cause):
    with pytest.raises(CatflowError, match=cause):
        cli("data", "fetch", *arguments)


def test_an_absent_set_says_how_to_get_it():
    with pytest.raises(InputError, match=r"`catflow data fetch ood_both` \(a download of 8\.1 GB"):
        catflow.read("ood_both")


def test_a_campaign_reads_only_its_sample_of_a_fetched_set(cli, publish, monkeypatch):
    publish(
        f"{IS2RE}.tar.gz", is2re() | is2re_member("all/val_ood_both", [adslab()] * 30, first_sid=0)
    )
    cli("data", "fetch", "ood_both")
    rows, read = [], Shard._system
    monkeypatch.setattr(Shard, "_system", lambda *at: rows.append(at[2]) or read(*at))
    monkeypatch.setattr(Shard, "__iter__", None)
    (draft,) = draft_campaigns("demo", {"dataset": "ood_both", "sample": 3})
    assert rows == list(draft.members)
    assert [member.id for member in draft.members.values()] == [str(row) for row in rows]
    assert len(rows) == 3

"""`catflow data`."""

from typing import Annotated

import typer
from typer import Argument, Option

data = typer.Typer(no_args_is_help=True, help="List, fetch and generate data sets.")


@data.command("list")
def list_datasets() -> None:
    """List the named data sets, their sizes, and which of them are here."""
    from tabulate import tabulate

    from catflow.datasets.catalogue import OC20, size_text, whereabouts
    from catflow.datasets.mini import ENTRIES
    from catflow.datasets.molecular.sets import DOWNLOADS, SETS
    from catflow.datasets.molecular.sources import FILES, find

    rows = [["mini", str(len(ENTRIES)), "", "", "built in"]]
    for name, dataset in OC20.items():
        sizes = map(size_text, (dataset.archive.size, dataset.shard_size))
        rows.append([name, f"{dataset.structures:,}", *sizes, whereabouts(dataset)])
    for name, files in DOWNLOADS.items():
        size, found = size_text(sum(FILES[file][0] for file in files)), list(map(find, files))
        count = f"{SETS[name].reactions} reactions" if name in SETS else "weights"
        rows.append([name, count, size, size, str(found[0]) if all(found) else "absent"])
    headers = ["name", "structures", "download", "on disk", "where"]
    alignment = ["left", "right", "right", "right", "left"]
    print(tabulate(rows, headers, "plain", disable_numparse=True, colalign=alignment))


@data.command()
def fetch(
    names: Annotated[list[str], Argument(help="Names from `catflow data list`.")],
    mirror: Annotated[
        str | None,
        Option(envvar="CATFLOW_MIRROR", help="The address of a folder of OC20's archives."),
    ] = None,
    md5: Annotated[
        str | None, Option(help="The checksum of a repacked archive, instead of OC20's.")
    ] = None,
    keep_archive: Annotated[
        bool, Option("--keep-archive", help="Keep the download, for other sets that it holds.")
    ] = False,
    workers: Annotated[
        int | None, Option(help="Processes that convert S2EF. [default: the cores, up to 16]")
    ] = None,
) -> None:
    """Download sets, and keep OC20's as shards. Run it again to resume."""
    from catflow.datasets.catalogue import require
    from catflow.datasets.fetch import Options, fetch
    from catflow.datasets.molecular.sets import DOWNLOADS
    from catflow.datasets.molecular.sources import published
    from catflow.datasets.shards import ShardSet, shards_of

    oc20 = [name for name in names if name not in DOWNLOADS]
    fetch(oc20, Options(mirror, md5, keep_archive, workers))
    for name in filter(DOWNLOADS.__contains__, names):
        print(f"{name}: {sum(len(published(file)) for file in DOWNLOADS[name]):,} bytes, checked")
    for name in oc20:
        print(f"{name}: {len(ShardSet(shards_of([name]))):,} structures in {require(name)}")

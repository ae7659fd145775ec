"""Ids that tell structures apart, however many of their files have the same name."""

from collections import Counter
from pathlib import Path


def unique_ids(named: list[tuple[str, str]]) -> list[str]:
    """Tell equal ids of (source, id) apart by their folders (`Pt-top-POSCAR`), then by position."""
    sources: dict[str, set[str]] = {}
    for source, name in named:
        sources.setdefault(name, set()).add(source)
    prefixes = {name: _prefixes(own) for name, own in sources.items() if len(own) > 1}
    ids = [prefixes.get(name, {}).get(source, "") + name for source, name in named]
    while len(counts := Counter(ids)) < len(ids):
        ids = [f"{name}-{index}" if counts[name] > 1 else name for index, name in enumerate(ids)]
    return ids


def _prefixes(sources: set[str]) -> dict[str, str]:
    """The fewest of the nearest folders' names that tell the files' folders apart."""
    folders = {source: Path(source).absolute().parent.parts[1:] for source in sources}
    different, depth = set(folders.values()), 1
    if len(different) == 1:
        return {}
    while len({parts[-depth:] for parts in different}) < len(different):
        depth += 1
    return {source: "-".join([*parts[-depth:], ""]) for source, parts in folders.items()}

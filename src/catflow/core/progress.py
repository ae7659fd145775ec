"""Progress bars, drawn on standard error when that is a terminal."""

from tqdm import tqdm


def progress_bar(description: str, total: int | None, unit: str) -> tqdm:
    """A bar that appears only once the work has lasted a second."""
    return tqdm(desc=description, total=total, unit=f" {unit}", delay=1, disable=None, leave=False)

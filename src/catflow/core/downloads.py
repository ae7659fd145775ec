"""Large files over HTTP, resumed where they stopped."""

import hashlib
import logging
import time
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from ssl import SSLError
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from catflow.core.errors import CatflowError, one_line
from catflow.core.progress import byte_bar

log = logging.getLogger(__name__)

BLOCK = 2**20
TIMEOUT = 60  # seconds of silence
PAUSES = (1, 5, 20)  # seconds before each new attempt, while none of them gets further
NETWORK_ERRORS = (URLError, HTTPException, ConnectionError, TimeoutError, SSLError)


def remote_size(url: str) -> int:
    """The length in bytes of the file at `url`."""
    try:
        with urlopen(Request(url, method="HEAD"), timeout=TIMEOUT) as response:
            length = response.headers.get("Content-Length", "")
    except NETWORK_ERRORS as error:
        raise CatflowError(f"{url}: {one_line(error)}") from None
    if not length.isdigit():
        raise CatflowError(f"{url}: the server does not give the file's size")
    return int(length)


def download(url: str, path: Path, size: int) -> None:
    """Add to `path` until it has `size` bytes. What has arrived is kept, whatever happens."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    furthest, pauses = path.stat().st_size, iter(PAUSES)
    while problem := _attempt(url, path, size):
        if path.stat().st_size > furthest:
            furthest, pauses = path.stat().st_size, iter(PAUSES)
        if (pause := next(pauses, None)) is None:
            raise CatflowError(f"{url}: {problem}; the same command will resume the download")
        log.warning("%s: %s; trying again in %d s", url, problem, pause)
        time.sleep(pause)


def md5_of(path: Path) -> str:
    """A file's MD5 checksum."""
    checksum = hashlib.md5(usedforsecurity=False)
    with path.open("rb") as file, byte_bar("Checking", path.stat().st_size) as bar:
        while block := file.read(BLOCK):
            checksum.update(block)
            bar.update(len(block))
    return checksum.hexdigest()


def _attempt(url: str, path: Path, size: int) -> str | None:
    """One request for the rest of the file. Returns why it is still not whole, or None."""
    start = path.stat().st_size
    if start >= size:
        return None
    request = Request(url, headers={"Range": f"bytes={start}-"} if start else {})
    try:
        with urlopen(request, timeout=TIMEOUT) as response:
            # A server may ignore the range, and send everything.
            mode = "ab" if response.status == HTTPStatus.PARTIAL_CONTENT else "wb"
            with path.open(mode) as file, byte_bar("Downloading", size, file.tell()) as bar:
                while block := response.read1(BLOCK):
                    bar.update(file.write(block))
    except NETWORK_ERRORS as error:
        if isinstance(error, HTTPError):
            error.close()
        return one_line(error)
    return "the connection closed early" if path.stat().st_size < size else None

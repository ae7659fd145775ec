"""The private MongoDB server: started by the first command that needs it, stopped by the last.

It listens on a Unix socket in a folder that only its owner can enter, and on no TCP port.
"""

import os
import shutil
import socket
import stat
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psutil

from catflow.core import programs
from catflow.core.errors import CatflowError
from catflow.core.hashing import digest
from catflow.core.locks import is_held, locked
from catflow.core.paths import home_dir

START_TIMEOUT = 300  # s: recovery after a crash can be slow


class PrivateServer:
    """The server whose files are in `CATFLOW_HOME/db`."""

    def __init__(self) -> None:
        self.folder = home_dir() / "db"
        self._data = self.folder / "data"
        self._control = self.folder / "control.lock"  # held while the server starts or stops
        self._users = self.folder / "users.lock"  # shared by all commands that use it
        self._pin = self.folder / "keep-running"

    @property
    def exists(self) -> bool:
        """Whether it has ever run."""
        return self._data.is_dir()

    @contextmanager
    def session(self) -> Iterator[str]:
        """Yield the URI of the running server."""
        try:
            with locked(self._users, shared=True):
                with locked(self._control):
                    uri = self.uri() or self._start()
                yield uri
        finally:
            self._stop_if_idle()

    def pin(self) -> str:
        """Start the server, keep it running between commands, and return its URI."""
        with self.session() as uri:
            self._pin.write_text(socket.gethostname())
            return uri

    def unpin(self) -> bool:
        """Undo `pin`. Return False if the server runs on for a command that is using it."""
        self._pin.unlink(missing_ok=True)
        return not self.exists or self._stop_if_idle()

    def uri(self) -> str | None:
        """The URI, if the server is running."""
        process = self._process()
        return None if process is None else self._uri_when_ready(process, _socket_of(process))

    def _process(self) -> psutil.Process | None:
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int((self.folder / "pid").read_text()))
            arguments = process.cmdline()  # the id may have gone to another process since
            if self._data.samefile(arguments[arguments.index("--dbpath") + 1]):
                return process
        return None

    def _start(self) -> str:
        if self._pin.exists() and (host := self._pin.read_text()) not in ("", socket.gethostname()):
            raise CatflowError(
                f"the private database is kept running on {host}: work there, "
                "or run `catflow db stop` if it no longer runs"
            )
        mongod = programs.require("mongod")
        self._data.mkdir(mode=0o700, exist_ok=True)
        sockets = self._socket_folder()
        command = [mongod, "--dbpath", self._data, "--bind_ip", sockets / "m.sock"]
        command += ["--unixSocketPrefix", sockets, "--wiredTigerCacheSizeGB", "1"]
        command += ["--setParameter", "diagnosticDataCollectionEnabled=false"]
        with (self.folder / "mongod.log").open("w") as log:
            process = psutil.Popen(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # so that Ctrl-C leaves it to be stopped in good order
            )
        (self.folder / "pid").write_text(str(process.pid))
        return self._uri_when_ready(process, sockets / "m.sock")

    def _socket_folder(self) -> Path:
        """The same at every start, as a cluster's files name it.

        A socket's path may have about 100 characters, which CATFLOW_HOME or TMPDIR can exceed.
        """
        folder = Path(f"/tmp/catflow-{os.getuid()}-{digest(str(self.folder.resolve()))[:12]}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if (found.st_uid, found.st_mode & ~stat.S_ISGID) != (os.getuid(), stat.S_IFDIR | 0o700):
            raise CatflowError(f"{folder} is for the database's socket, but is not yours alone")
        return folder

    def _uri_when_ready(self, process: psutil.Process, path: Path) -> str:
        deadline = time.monotonic() + START_TIMEOUT
        while _is_alive(process) and time.monotonic() < deadline:
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(str(path)) == 0:
                    return f"mongodb://{quote(str(path), safe='')}/catflow"
            time.sleep(0.02)
        raise CatflowError(f"mongod did not start; see {self.folder / 'mongod.log'}")

    def _stop_if_idle(self) -> bool:
        with locked(self._control):
            if self._pin.exists() or is_held(self._users):
                return False
            if process := self._process():
                sockets = _socket_of(process).parent
                process.terminate()
                while _is_alive(process):
                    time.sleep(0.02)
                shutil.rmtree(sockets, ignore_errors=True)
            return True


def _socket_of(process: psutil.Process) -> Path:
    arguments = process.cmdline()
    return Path(arguments[arguments.index("--bind_ip") + 1])


def _is_alive(process: psutil.Process) -> bool:
    """A zombie counts until its last thread, which may still hold the data's lock, has gone."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False

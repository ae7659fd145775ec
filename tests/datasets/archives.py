"""Files in OC20's formats and layouts, and a server for them on the loopback interface."""

import hashlib
import io
import lzma
import pickle
import struct
import tarfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import ase.io
import lmdb
import numpy as np
from ase.calculators.singlepoint import SinglePointCalculator

IS2RE = "is2res_train_val_test_lmdbs"


def value(obj):
    return pickle.dumps(obj, protocol=3)[2:-1]


def named(module, name):
    return f"c{module}\n{name}\n".encode()


def tensor(array, offset=0):
    """The opcodes that torch writes for a float tensor."""
    array = np.ascontiguousarray(array, "<f4")
    storage = b"(" + value("storage") + named("torch", "FloatStorage") + value("0") + b"tQ."
    blob = b"".join(map(pickle.dumps, (1, 1001, {}))) + storage + pickle.dumps(["0"])
    blob += struct.pack("<q", array.size) + array.tobytes()
    load = named("torch.storage", "_load_from_bytes") + value((blob,)) + b"R"
    view = (offset, array.shape, tuple(stride // 4 for stride in array.strides), False)
    return (
        named("torch._utils", "_rebuild_tensor_v2")
        + b"("
        + load
        + b"".join(map(value, view))
        + b"tR"
    )


def mapping(items):
    return b"}(" + b"".join(value(key) + opcodes for key, opcodes in items.items()) + b"u"


def record(atoms, layout, offset=0, **fields):
    state = mapping(
        {
            "pos": tensor(atoms.positions, offset),
            "cell": tensor(atoms.cell[:][None]),
            "atomic_numbers": tensor(atoms.numbers),
            "tags": tensor(atoms.get_tags()),
            "fixed": tensor(atoms.get_tags() == 0),
            "sid": value(77),
        }
        | fields
    )
    if layout == 2:
        storage = named("torch_geometric.data.storage", "GlobalStorage") + b")\x81"
        state = mapping({"_store": storage + mapping({"_mapping": state}) + b"b"})
    return named("torch_geometric.data.data", "Data") + b")\x81" + state + b"b."


def write_lmdb(*records, path="data.lmdb"):
    with (
        lmdb.open(str(path), subdir=False, lock=False, map_size=2**33) as db,
        db.begin(write=True) as transaction,
    ):
        for index, blob in enumerate(records):
            transaction.put(str(index).encode(), blob)
    return path


def is2re_member(folder, structures, first_sid=0, **fields):
    """One split's name in the archive, and its bytes. A structure's `y_relaxed` is -sid."""
    records = [
        record(
            atoms,
            1,
            sid=value(sid),
            y_relaxed=value(-float(sid)),
            **fields,
            pos_relaxed=tensor(atoms.positions + 0.1),
        )
        for sid, atoms in enumerate(structures, first_sid)
    ]
    path = Path(write_lmdb(*records, path="member.lmdb"))
    content = path.read_bytes()
    path.unlink()
    return {f"{IS2RE}/data/is2re/{folder}/data.lmdb": content}


def s2ef_members(stem, number, structures):
    """A pair of files. Frame i has an energy of -100 - i, and a reference energy of -99.5."""
    frames, text = [atoms.copy() for atoms in structures], io.StringIO()
    for index, atoms in enumerate(frames):
        forces = np.sin(atoms.positions)
        atoms.calc = SinglePointCalculator(atoms, energy=-100.0 - index, forces=forces)
    ase.io.write(text, frames, format="extxyz")
    lines = "".join(f"random{number},frame{index},-99.5\n" for index in range(len(frames)))
    return {
        f"{stem}/{stem}/{number}.{kind}.xz": lzma.compress(content.encode(), preset=1)
        for kind, content in (("extxyz", text.getvalue()), ("txt", lines))
    }


def write_tar(path, members):
    """Write contents by name, or links where the content is text. Returns the md5."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"mode": "w:gz", "compresslevel": 1} if path.suffix == ".gz" else {"mode": "w"}
    with tarfile.open(path, **options) as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return hashlib.md5(path.read_bytes()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_headers(0)

    def do_GET(self):
        asked = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.starts.append(asked)
        content = self.send_headers(asked if self.server.ranges else 0)
        with suppress(ConnectionError):
            self.wfile.write(content[: self.server.cuts.pop(0) if self.server.cuts else None])

    def send_headers(self, start):
        path = self.server.folder / Path(self.path).name
        if not path.exists():
            self.send_error(404)
            return b""
        content = path.read_bytes()[start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    """`starts` records where each request began, and `cuts` ends replies after so many bytes."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.starts, server.cuts, server.ranges = folder, [], [], True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

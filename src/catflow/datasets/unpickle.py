"""Published pickles, read without torch and without running what they name."""

import io
import pickle
from collections import OrderedDict
from typing import IO, Any, ClassVar

import numpy as np

STORAGE_TYPES = {
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "HalfStorage": "<f2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ShortStorage": "<i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}


def load_record(blob: bytes) -> dict[str, Any]:
    """The fields of a pickled `torch_geometric.data.Data`, with tensors as arrays."""
    try:
        state = _Unpickler(io.BytesIO(blob)).load().state
        return state["_store"].state["_mapping"] if "_store" in state else state
    except pickle.UnpicklingError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise pickle.UnpicklingError("it is cut short or damaged") from error


def load_object(file: IO[bytes]) -> Any:
    """The plain values in a .npy file that holds one Python object."""
    np.lib.format.read_magic(file)
    np.lib.format.read_array_header_1_0(file)
    return _ObjectUnpickler(file).load().state[-1][0]


class _Inert:
    """Stands in for PyG's classes, and only holds their state."""

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Dtype(_Inert):
    """Stands in for numpy's, which believes whatever state it is given."""

    def __init__(self, code: str, *_: Any) -> None:
        self.code = code


class _Unpickler(pickle._Unpickler):
    """Python's own. For one damaged index or length, the C version would fill gigabytes."""

    dispatch: ClassVar = {
        code: load
        for code, load in pickle._Unpickler.dispatch.items()
        if code != pickle.BYTEARRAY8[0]
    }

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
        return _ALLOWED[module, name]

    def persistent_load(self, description: Any) -> Any:
        return description


class _ObjectUnpickler(_Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in {("numpy.core.multiarray", "_reconstruct"), ("numpy", "ndarray")}:
            return lambda *_: _Inert()
        return super().find_class(module, name)


def _storage(blob: bytes) -> np.ndarray:
    """Torch's legacy format: magic, version, system, description, keys; a count; the data."""
    stream = io.BytesIO(blob)
    _, _, _, description, _ = (_Unpickler(stream).load() for _ in range(5))
    return np.frombuffer(blob, dtype=description[1], offset=stream.tell() + 8)


def _tensor(storage: np.ndarray, offset: int, shape: tuple, strides: tuple, *_: Any) -> np.ndarray:
    if np.prod(shape) > storage.size:
        raise pickle.UnpicklingError("a tensor is larger than its storage")
    byte_strides = [stride * storage.itemsize for stride in strides]
    # This constructor, unlike as_strided, checks that the view lies within the buffer.
    return np.ndarray(shape, storage.dtype, storage, offset * storage.itemsize, byte_strides)


def _scalar(dtype: _Dtype, data: bytes) -> Any:
    return np.frombuffer(data, dtype.state[1] + dtype.code).item()


_ALLOWED: dict[tuple[str, str], Any] = {
    ("collections", "OrderedDict"): OrderedDict,
    ("numpy", "dtype"): _Dtype,
    ("numpy.core.multiarray", "scalar"): _scalar,
    ("numpy._core.multiarray", "scalar"): _scalar,
    ("torch._utils", "_rebuild_tensor_v2"): _tensor,
    ("torch.storage", "_load_from_bytes"): _storage,
    ("torch_geometric.data.data", "Data"): _Inert,
    ("torch_geometric.data.data", "DataEdgeAttr"): _Inert,
    ("torch_geometric.data.data", "DataTensorAttr"): _Inert,
    ("torch_geometric.data.storage", "GlobalStorage"): _Inert,
    **{("torch", name): dtype for name, dtype in STORAGE_TYPES.items()},
}

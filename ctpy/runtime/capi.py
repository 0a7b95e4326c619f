"""CPython's C interface, as machine code here uses it: functions, offsets and new built-ins."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

# All are in the stable ABI, but for `_PyBytes_Resize`: nothing there shortens a `bytes` in place.
# `PyObject_Vectorcall` joined it in 3.12, unchanged. `PyContextVar_Get` is only public.
IMPORTS = (
    "PyBool_FromLong", "PyBuffer_Release", "PyBytes_AsString", "PyBytes_FromStringAndSize",
    "PyContextVar_Get", "PyErr_BadInternalCall", "PyErr_Clear", "PyErr_Occurred",
    "PyEval_RestoreThread", "PyEval_SaveThread", "PyList_Append", "PyList_GetItem", "PyList_New",
    "PyList_SetItem", "PyList_SetSlice", "PyLong_AsLong", "PyLong_AsUnsignedLong",
    "PyLong_FromLong", "PyLong_FromUnsignedLong", "PyObject_Free", "PyObject_GetAttr",
    "PyObject_GetBuffer", "PyObject_RichCompareBool", "PyObject_Vectorcall", "PyTuple_GetItem",
    "PyTuple_New", "PyTuple_SetItem", "PyType_GenericAlloc", "Py_DecRef", "Py_IncRef",
    "_PyBytes_Resize",
)  # fmt: skip

# Offsets in any object: its type, and then what the type adds, which for a sequence is its length.
HEADER = object.__basicsize__
TYPE, LENGTH = HEADER - 8, HEADER
DATA = bytes.__basicsize__ - 1  # of a `bytes`

# Without it an object's header is larger, and a list may change while it is read.
HAS_GIL = HEADER == 16

_METH_FASTCALL, _METH_KEYWORDS = 0x80, 0x2


def pointer(function: str) -> str:
    """Where the address of one of IMPORTS is."""
    return f"[rip+import{IMPORTS.index(function)}]"


def call(function: str) -> str:
    return f"call {pointer(function)}"


def is_a(cls: type, otherwise: str) -> str:
    """Text that jumps unless the object in rdi is of exactly this class. Uses rax."""
    return f"mov rax, {id(cls)}; cmp [rdi+{TYPE}], rax; jne {otherwise}"


def keep_for_good(value: object) -> None:
    """Never free it, even while the interpreter exits."""
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def builtin(name: str, address: int, kept: object, keywords: bool = False) -> Callable[..., Any]:
    """The `METH_FASTCALL` function at `address`. Its `self` is a tuple that starts with `kept`."""
    import ctypes

    from ctpy.runtime.loader import address_of, ffi

    # The second is its docstring, which `inspect` reads a signature from.
    texts = [
        ffi.new("char[]", text.encode(errors="replace"))
        for text in (name, f"{name}(*args, **kwargs)\n--\n\n")
    ]
    flags = _METH_FASTCALL | _METH_KEYWORDS if keywords else _METH_FASTCALL
    method = ffi.new("uint64_t[]", [address_of(texts[0]), address, flags, address_of(texts[1])])
    prototype = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    new = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
    function: Callable[..., Any] = new(address_of(method), (kept, *texts, method), None)
    return function

"""How a type checker sees a call to a ctpy function.

It has the parameters of the user's own function. But ctpy takes any buffer, a `Protected` or a key
object where that says `bytes`, and Python's types cannot rewrite a signature. So there is an
overload for each place at which the last such argument may be. It checks the arguments after that
one, and their number.
"""

import array
import mmap
from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeAlias, TypeVar, overload

from ctpy.runtime.protected import Protected

_P = ParamSpec("_P")
_Rest = ParamSpec("_Rest")
_R = TypeVar("_R")
_T = TypeVar("_T")
_F = TypeVar("_F", covariant=True)

class _NumpyArray(Protocol):
    @property
    def __array_interface__(self) -> object: ...

class _SecretKey(Protocol):
    def __protected__(self, length: int | None) -> Protected: ...

class _PublicKey(Protocol):
    def __public_bytes__(self) -> bytes: ...

_Key: TypeAlias = Protected | _SecretKey | _PublicKey
_OtherBuffer: TypeAlias = _Key | bytearray | memoryview | array.array[int] | mmap.mmap | _NumpyArray

class Written(Protocol[_F]):
    """Matches a ctpy function by its signature, which mypy does not do for a `ParamSpec` alone."""

    @property
    def _as_written(self) -> _F: ...

class Called(Generic[_R, _P]):
    @property
    def _as_written(self) -> Callable[_P, _R]: ...
    @overload
    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R: ...
    @overload
    def __call__(
        self: Written[Callable[Concatenate[Any, _Rest], _T]],
        first: _OtherBuffer,
        /,
        *args: _Rest.args,
        **kwargs: _Rest.kwargs,
    ) -> _T: ...
    @overload
    def __call__(
        self: Written[Callable[Concatenate[Any, Any, _Rest], _T]],
        first: object,
        second: _OtherBuffer,
        /,
        *args: _Rest.args,
        **kwargs: _Rest.kwargs,
    ) -> _T: ...
    @overload
    def __call__(
        self: Written[Callable[Concatenate[Any, Any, Any, _Rest], _T]],
        first: object,
        second: object,
        third: _OtherBuffer,
        /,
        *args: _Rest.args,
        **kwargs: _Rest.kwargs,
    ) -> _T: ...
    @overload
    def __call__(
        self: Written[Callable[Concatenate[Any, Any, Any, Any, _Rest], _T]],
        first: object,
        second: object,
        third: object,
        fourth: _OtherBuffer,
        /,
        *args: _Rest.args,
        **kwargs: _Rest.kwargs,
    ) -> _T: ...
    @overload
    def __call__(
        self: Written[Callable[Concatenate[Any, Any, Any, Any, Any, _Rest], _T]],
        first: object,
        second: object,
        third: object,
        fourth: object,
        fifth: _OtherBuffer,
        /,
        *args: _Rest.args,
        **kwargs: _Rest.kwargs,
    ) -> _T: ...
    @overload
    def __call__(
        self: Written[Callable[Concatenate[Any, Any, Any, Any, Any, Any, _Rest], _T]],
        first: object,
        second: object,
        third: object,
        fourth: object,
        fifth: object,
        sixth: _OtherBuffer,
        /,
        *args: _Rest.args,
        **kwargs: _Rest.kwargs,
    ) -> _T: ...

"""What private keys and ciphers share: one copy of a secret, until it is wiped."""

from typing import NoReturn, Self

import ctpy as ct


class KeyObject:
    __slots__ = ()

    def wipe(self) -> None:
        raise NotImplementedError

    def __protected__(self, length: int | None) -> ct.Protected:
        """What a ctpy function gets, for a parameter of this length."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        self.__protected__(None).__enter__()  # which refuses if it has been wiped
        return self

    def __exit__(self, *exception: object) -> None:
        self.wipe()

    def __copy__(self) -> Self:
        return self  # so that `wipe` leaves no copy behind

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError(f"this {type(self).__name__} holds a key, so it cannot be pickled")

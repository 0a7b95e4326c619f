"""`contextlib.contextmanager`, whose own code needs tracebacks."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator

from ctpy.language.stand_ins import stands_for, unsupported


@stands_for(contextlib._GeneratorContextManager)
class GeneratorContext:
    def __init__(
        self,
        function: Callable[..., Generator[object, None, None]],
        arguments: tuple[object, ...],
        named: dict[str, object],
    ) -> None:
        self._generator = function(*arguments, **named)

    def __enter__(self) -> object:
        try:
            return next(self._generator)
        except StopIteration:
            raise RuntimeError("generator didn't yield") from None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if kind is not None and traceback is None:
            unsupported("only a `with` statement can give a contextmanager an exception")
        if isinstance(error, StopIteration):
            unsupported("a StopIteration cannot pass through a contextmanager")
        try:
            if error is None:
                next(self._generator)
            else:
                self._generator.throw(error)
        except StopIteration:
            return error is not None
        unsupported("this contextmanager may yield twice")

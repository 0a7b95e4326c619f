"""One build of a function: for its options, its `Const` values and its captures as they are now.

It comes from a `__ctpy__` folder, or else from the cache. Only then is the compiler imported.
"""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, Literal

from ctpy import compiling
from ctpy.abi.targets import OPTIONAL, Target
from ctpy.build import Build, Layout
from ctpy.errors import Position, UnsupportedError
from ctpy.language import stand_ins
from ctpy.language.types import BytesType, ConstType, Declared, Signature
from ctpy.options import Adaptive, Options
from ctpy.runtime import cache, cpu
from ctpy.runtime.captures import Captures
from ctpy.runtime.cell_names import CapturesAcrossKernels
from ctpy.runtime.once import once
from ctpy.runtime.protected import Protected
from ctpy.shipping.identity import Identity

if TYPE_CHECKING:
    from ctpy.pipeline import Request

# The tracer is below the primitives, and so cannot name its stand-ins for hashes itself.
stand_ins.provide(
    "ctpy.primitives._stand_ins",
    *"hashlib _hashlib hmac _hmac _blake2 _md5 _sha1 _sha2 _sha256 _sha512 _sha3".split(),
)


class Specialization:
    def __init__(
        self,
        function: FunctionType,
        signature: Signature,
        options: Options,
        constants: dict[str, object],
    ) -> None:
        cpu.check_platform()
        self.function, self.signature = function, signature
        self.options, self.constants = options, constants
        self.name = function.__name__.strip("<>")
        self.target = cpu.host_target()
        if options.target != "host":
            self.target = Target(options.target, OPTIONAL[options.target] & cpu.host_features())
        self.bound = 0  # under ct.Adaptive, the rounds that every secret loop runs
        self._build: Build | None = None
        self._shipped_classes: dict[str, type] | None = None
        self._captures = None if options.frozen else self._snapshot()

    @property
    def captures(self) -> CapturesAcrossKernels:
        """A frozen function that finds a shipped build never needs them."""
        self._captures = self._captures or self._snapshot()
        return self._captures

    def identity(self) -> Identity:
        return Identity(self.function, self.signature, self.options, self.constants)

    def _snapshot(self) -> CapturesAcrossKernels:
        parameters = tuple(self.signature.parameters.items())
        constants = tuple(self.constants.items())
        roots = self.signature.result, parameters, self.options, constants, self.function
        return CapturesAcrossKernels(*roots)

    @property
    def store_bypass(self) -> Literal["allowed", "ssbd", "fenced"]:
        if self.options.spectre != "all":
            return "allowed"
        return "ssbd" if cpu.has_ssbd() else "fenced"

    def compiled(self, stage: Callable[[Request], Any], **changes: Any) -> Any:
        """Run a stage of the pipeline."""
        fields: dict[str, Any] = {
            "function": self.function,
            "signature": self.signature,
            "options": self.options,
            "constants": self.constants,
            "target": self.target,
            "store_bypass": self.store_bypass,
            "name": self.name,
        }

        def work() -> Any:
            from ctpy import progress
            from ctpy.pipeline import Request

            with progress.showing(f"compiling {self.name}"):
                return stage(Request(**fields | changes))

        try:
            return compiling.run(work)
        except RecursionError:
            position = Position.of(self.function.__code__)
            raise UnsupportedError("this function nests too deeply to compile", position) from None

    def _key(self) -> str:
        features = sorted(self.target.features)
        return cache.key_for(self.captures.digest, features, self.store_bypass, self.name)

    def _cached(self) -> Build | None:
        return cache.fetch(self._key(), self.captures.present_name)

    @property
    def build(self) -> Build:
        if self._build is None:
            self._build = compiling.on_large_stack(self._find)
        return self._build

    def _find(self) -> Build:
        from ctpy.shipping.search import Search  # only here, to keep `import ctpy` quick

        search = Search(self.function, self.name, self.identity)
        if shipped := search.find(self.target, self.store_bypass):
            self._shipped_classes = shipped.classes
            return shipped.build
        if cached := self._cached():
            return cached
        compiling.require(f"{self.name}()", search.problems)
        return compiling.run(self._compile)

    @property
    def is_shipped(self) -> bool:
        _ = self.build
        return self._shipped_classes is not None

    def _compile(self) -> Build:
        if found := self._build or self._cached():
            return found
        from ctpy import pipeline

        for _ in range(3):
            build: Build = self.compiled(pipeline.build)
            before, self._captures = self.captures, self._snapshot()
            if before.digest == self.captures.digest:
                cache.keep(self._key(), build, self.captures.stored_name)
                self._build = build
                return build
        raise UnsupportedError(
            f"something that {self.name}() captures keeps changing while it is compiled",
            fix="Pass it as an argument.",
        )

    @property
    def adaptive(self) -> bool:
        return self.build.adaptive

    def adaptive_bound(self) -> int | None:
        """The present bound, after profiling if this CPU can run the samples."""
        if not self.adaptive:
            return None
        if cpu.host_features() >= set(self.build.entry.features):
            _ = self.call
        return self.bound

    @once
    def call(self) -> Callable[..., Any]:
        """Runs the machine code, given the arguments that are not `Const`, in order."""
        return compiling.on_large_stack(self._load)

    def _load(self) -> Callable[..., Any]:
        from ctpy.runtime.call import load

        build, signature = self.build, self.signature
        if lacking := sorted(set(build.entry.features) - cpu.host_features()):
            raise UnsupportedError(
                f"{self.name}() is compiled for {build.target}, and this CPU lacks {lacking[0]}",
                fix='Call f.with_options(target="host") instead.',
            )
        if self.adaptive:
            bound = {"adaptive bound": Declared(BytesType(8), "public")}
            signature = Signature(signature.parameters | bound, signature.result)
        native: Callable[..., Any]
        if build.rows:
            from ctpy.runtime.batch import BatchCall

            native = BatchCall(build, signature, self._classes())
        else:
            native = load(build, signature, self._classes()).call
        return self._adapt(native) if self.adaptive else native

    def _classes(self) -> dict[str, type]:
        build, shipped = self.build, self._shipped_classes
        return self.classes_named_by(build) if shipped is None else shipped

    def classes_named_by(self, build: Build) -> dict[str, type]:
        """The structs and exceptions that a build names. The annotated result comes first."""
        found: dict[str, list[type]] = {}
        for cls in self.captures.classes:
            found.setdefault(f"{cls.__module__}:{cls.__qualname__}", []).append(cls)
        annotated = set(Captures(self.signature.result).classes)
        named = {*_struct_names(build.layout), *(each.exception for each in build.entry.failures)}
        for name in named & found.keys():
            found[name] = [cls for cls in found[name] if cls in annotated] or found[name]
            if len(found[name]) > 1:
                raise UnsupportedError(
                    f"{self.name}() uses two classes that are both called {name}",
                    fix="Give each a `__qualname__` of its own.",
                )
        return {name: classes[0] for name, classes in found.items() if name in named}

    def _adapt(self, native: Callable[..., Any]) -> Callable[..., Any]:
        lifting = threading.Lock()

        def call(*arguments: Any) -> Any:
            cell = bytearray(self.bound.to_bytes(8, "little"))
            try:
                return native(*arguments, cell)
            finally:
                if (rounds := int.from_bytes(cell, "little")) > self.bound:
                    with lifting:
                        self.bound = max(self.bound, rounds)

        if isinstance(self.options.max_iterations, Adaptive):
            for sample in self.options.max_iterations.samples:
                call(*self._as_one_row(self._sample(sample)))
        return call

    def _as_one_row(self, arguments: list[Any]) -> list[Any]:
        """A sample as `call` takes it, which differs only for a batch."""
        if not self.build.rows:
            return arguments
        from ctpy.runtime.batch import Delivery

        pairs = zip(self.build.rows.columns, arguments, strict=False)
        return [Delivery(), *(value if column.shared else [value] for column, value in pairs)]

    def _sample(self, sample: Sequence[Any]) -> list[Any]:
        """Copies of a sample's arguments, without those that are `Const`."""
        parameters = self.signature.parameters
        passed = [name for name, said in parameters.items() if not isinstance(said.type, ConstType)]
        if len(sample) == len(parameters):
            given = dict(zip(parameters, sample, strict=True))
        else:
            given = _defaults(self.function) | dict(zip(passed, sample, strict=False))
        if len(sample) > len(parameters) or not given.keys() >= set(passed):
            raise TypeError(f"a sample of ct.Adaptive must be the arguments ({', '.join(passed)})")
        written = {slot.name for slot in self.build.entry.slots if slot.written}
        return [_copy(given[name]) if name in written else given[name] for name in passed]


def _defaults(function: FunctionType) -> dict[str, Any]:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    positional = dict(zip(reversed(names), reversed(function.__defaults__ or ()), strict=False))
    return positional | (function.__kwdefaults__ or {})


def _copy(value: Any) -> Any:
    if isinstance(value, Protected):
        raise TypeError("a sample of ct.Adaptive cannot be a Protected that the function writes")
    return bytearray(value) if isinstance(value, bytes | memoryview) else copy.deepcopy(value)


def _struct_names(layout: Layout) -> Iterator[str]:
    if layout[:1] == ("struct",):
        yield layout[2]
    for part in layout:
        if isinstance(part, tuple):
            yield from _struct_names(part)

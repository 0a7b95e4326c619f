"""The library against its peers, natively and from Python, and against its unhardened build."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ctpy as ct
from benches.measure import Benchmark, Row, from_python, interleave, size_name
from benches.native import exported, peers

SIZES = (64, 1 << 10, 16 << 10, 1 << 20)
_random = random.Random(0).randbytes
KEY, NONCE = _random(32), _random(24)


def _against_peers(name: str, job: str, ours: Any, data: bytes, key: bytes = KEY + NONCE) -> Row:
    return Row(name, interleave({"ctpy": ours, **peers(job, data, key, ours.once()[1])}))


def _by_size(
    job: str, path: str, arguments: Callable[[bytes], Sequence[Any]], sizes: Sequence[int] = SIZES
) -> Benchmark:
    def benchmark() -> Iterator[Row]:
        bind = exported({job: _primitive(path)})[job]
        for size in sizes:
            data = _random(size)
            yield _against_peers(f"{job} {size_name(size)}", job, bind(*arguments(data)), data)

    return benchmark


def _primitive(path: str) -> Any:
    module, name = path.split(".")
    return getattr(__import__(f"ctpy.primitives.{module}", fromlist=[name]), name)


def _aead(data: bytes) -> Sequence[Any]:
    return KEY, NONCE[:12], data, b""


def _chacha20() -> Iterator[Row]:
    bind = exported({"f": _primitive("chacha20.xor")})["f"]
    for size in SIZES:
        data = _random(size)
        ours, from_1 = (bind(KEY, NONCE[:12], counter, data) for counter in (0, 1))
        theirs = peers("chacha20", data, KEY + NONCE, ours.once()[1])
        theirs |= peers("chacha20_from_1", data, KEY + NONCE, from_1.once()[1])
        yield Row(f"chacha20 {size_name(size)}", interleave({"ctpy": ours, **theirs}))


def _secretstream() -> Iterator[Row]:
    from ctpy.primitives.secretstream._chunks import STATE_SIZE, push

    bind, state = exported({"f": push})["f"], _random(STATE_SIZE)
    for size in SIZES:
        data = _random(size)
        ours = bind(state, data, b"", 0)
        advanced = ours.buffers[0][:]  # each call moves the state on
        yield _against_peers(
            f"secretstream {size_name(size)}", "secretstream", ours, data, advanced
        )


def _x25519() -> Iterator[Row]:
    point = _random(32)
    ours = exported({"f": _primitive("x25519.exchange")})["f"](KEY, point)
    yield _against_peers("x25519", "x25519", ours, point)


def _mlkem_jobs() -> dict[str, tuple[Any, Sequence[bytes], bytes]]:
    """For each operation: the function, our arguments, and a peer's input."""
    kem, d, z = _primitive("mlkem.MLKEM768"), _random(32), _random(32)
    ek, dk = kem.keygen(d, z)
    _, c = kem.encaps(ek, KEY)
    return {
        "keygen": (kem.keygen, (d, z), d + z),
        "encaps": (kem.encaps, (ek, KEY), ek),
        "decaps": (kem.decaps, (dk, c), dk + c),
    }


def _mlkem() -> Iterator[Row]:
    for name, (function, arguments, data) in _mlkem_jobs().items():
        ours = exported({name: function})[name](*arguments)
        yield _against_peers(f"mlkem768 {name}", f"mlkem_{name}", ours, data)


def _hardening(function: Any, inputs: dict[str, Sequence[Any]]) -> Iterator[Row]:
    builds = exported({"default": function, "spectre=False": function.with_options(spectre=False)})
    for name, arguments in inputs.items():
        calls = {label: bind(*arguments) for label, bind in builds.items()}
        yield Row(name, interleave(calls), "cost")


def _spectre_chacha20poly1305() -> Iterator[Row]:
    inputs = {f"hardening, chacha20poly1305 {size_name(n)}": _aead(bytes(n)) for n in (128, 16384)}
    yield from _hardening(_primitive("chacha20poly1305.encrypt"), inputs)


def _spectre_mlkem() -> Iterator[Row]:
    for name, (function, arguments, _) in _mlkem_jobs().items():
        yield from _hardening(function, {f"hardening, mlkem768 {name}": arguments})


def _python_chacha20poly1305() -> Iterator[Row]:
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

    ciphers = {"ctpy": ct.primitives.ChaCha20Poly1305(KEY), "cryptography": ChaCha20Poly1305(KEY)}
    arguments = NONCE[:12], _random(64), None
    assert len({cipher.encrypt(*arguments) for cipher in ciphers.values()}) == 1
    calls = {label: from_python(cipher.encrypt, *arguments) for label, cipher in ciphers.items()}
    yield Row("from Python, chacha20poly1305 64 B", interleave(calls))


def _python_mlkem() -> Iterator[Row]:
    from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey

    kem, seed = _primitive("mlkem.MLKEM768"), _random(64)
    theirs, (_, dk) = MLKEM768PrivateKey.from_seed_bytes(seed), kem.keygen(seed[:32], seed[32:])
    shared, c = theirs.public_key().encapsulate()
    assert kem.decaps(dk, c) == shared
    calls = {
        "ctpy": from_python(kem.decaps, dk, c),
        "cryptography": from_python(theirs.decapsulate, c),
    }
    yield Row("from Python, mlkem768 decaps", interleave(calls))


BENCHMARKS: dict[str, Benchmark] = {
    "chacha20poly1305": _by_size("chacha20poly1305", "chacha20poly1305.encrypt", _aead),
    "xchacha20poly1305": _by_size(
        "xchacha20poly1305", "xchacha20poly1305.encrypt", lambda data: (KEY, NONCE, data, b"")
    ),
    "secretstream": _secretstream,
    "chacha20": _chacha20,
    "poly1305": _by_size("poly1305", "poly1305.tag", lambda data: (KEY, data)),
    "secretbox": _by_size("secretbox", "secretbox.encrypt", lambda data: (KEY, NONCE, data)),
    "aes_gcm": _by_size("aes_gcm", "aes_gcm.encrypt", _aead),
    "sha256": _by_size("sha256", "sha2.sha256", lambda data: (data,), (64, 16384)),
    "sha512": _by_size("sha512", "sha2.sha512", lambda data: (data,), (64, 16384)),
    "sha3_256": _by_size("sha3_256", "sha3.sha3_256", lambda data: (data,), (64, 16384)),
    "hmac_sha256": _by_size("hmac_sha256", "hmac.sha256", lambda data: (KEY, data), (64, 16384)),
    "hkdf_sha256": _by_size("hkdf_sha256", "hkdf.sha256", lambda salt: (KEY, salt, b"", 32), (64,)),
    "x25519": _x25519,
    "mlkem": _mlkem,
    "python.chacha20poly1305": _python_chacha20poly1305,
    "python.mlkem": _python_mlkem,
    "spectre.chacha20poly1305": _spectre_chacha20poly1305,
    "spectre.mlkem": _spectre_mlkem,
}

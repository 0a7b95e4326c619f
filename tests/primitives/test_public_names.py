"""The primitives are written as a user's code would be, and `cryptography` is optional."""

import ast
import os
from pathlib import Path

import ctpy as ct
from ctpy.function import Function
from ctpy.runtime import cpu
from tests.support import long

PRIMITIVES = Path(ct.primitives.__file__).parent
# `_stand_ins` is how the compiler replaces hashlib and hmac, so it is part of the compiler.
FILES = [path for path in PRIMITIVES.rglob("*.py") if "_stand_ins" not in path.parts]
PUBLIC = {"ctpy", *(f"ctpy.{name}" for name in ct.__all__)}
INSIDES = {
    name
    for cls in (Function, ct.Protected)
    for name in dir(cls)
    if name.startswith("_") and not name.endswith("__")
} - {"_prepare"}  # the key classes have a method of that name too


def running(node):
    """The nodes under this one, but for those that only a type checker reads."""
    yield node
    is_typing = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if is_typing else ast.iter_child_nodes(node):
        yield from running(child)


def private_names(source):
    for node in running(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{each.name}" for each in node.names]
        elif isinstance(node, ast.Attribute):
            owner = ast.unparse(node.value)
            names = [f"ctpy.{node.attr}"] if owner in ("ct", "ctpy") else []
            if node.attr in INSIDES and owner not in ("self", "cls"):
                yield node.attr
        for name in names:
            is_ctpys = name.startswith("ctpy.") and not name.startswith("ctpy.primitives")
            if is_ctpys and name not in PUBLIC:
                yield name


def test_no_private_name_of_the_compilers_is_used():
    sample = "from ctpy.runtime import cpu\nimport ctpy.abi\nct.function, ct.jit, f._call, p._cell"
    assert len(list(private_names(sample))) == 5
    used = {(path.name, name) for path in FILES for name in private_names(path.read_text())}
    assert FILES and used == set()


def test_importing_ctpy_imports_no_primitive_and_not_cryptography(python):
    run = python("-c", "import sys, ctpy, ctpy.primitives; print(*sys.modules)")
    loaded = run.stdout.split()
    assert "ctpy.primitives" in loaded
    assert not [name for name in loaded if name.startswith(("cryptography", "ctpy.primitives."))]


WITHOUT = """\
import sys
sys.modules["cryptography"] = None
from ctpy.primitives import *

for new in (X25519PrivateKey.generate(), P256PrivateKey.generate()):
    key = load_pem_private_key(new.private_bytes("PEM", "PKCS8", None, protected=True))
    assert load_der_public_key(key.public_key().public_bytes("DER", "SubjectPublicKeyInfo")) == (
        new.public_key()
    )
cipher = ChaCha20Poly1305(bytes(32))
assert cipher.__class__ is ChaCha20Poly1305
try:
    cipher.decrypt(bytes(12), bytes(16), None)
except InvalidTag:
    print(InvalidTag.__base__.__name__, InvalidSignature.__base__.__name__)
"""


def test_all_works_without_cryptography(python):
    run = python("-c", WITHOUT)
    assert run.stdout == "Exception Exception\n", run.stderr


APPLICATION = """\
import sys
if __name__ == "__main__":
    sys.modules.update(llvmlite=None, z3=None, cryptography=None)
from ctpy.primitives import InvalidTag
from ctpy.primitives.chacha20poly1305 import decrypt

if __name__ == "__main__":
    try:
        decrypt(bytes(32), bytes(12), bytes(16), b"")
    except InvalidTag:
        print("refused")
"""
IDENTITY = """\
from ctpy.primitives.chacha20poly1305 import decrypt
print(decrypt._default().identity().structure)
"""


def test_a_build_matches_with_cryptography_and_without(python):
    hidden = "import sys; sys.modules['cryptography'] = None\n"
    beside, alone = (python("-c", first + IDENTITY).stdout for first in ("", hidden))
    assert beside == alone != ""


@long
def test_a_build_made_beside_cryptography_runs_without_it(python, tmp_path):
    (tmp_path / "app.py").write_text(APPLICATION)
    run = python("-m", "ctpy", "build", "app.py", "--target", cpu.host_target().name)
    assert run.returncode == 0, run.stderr
    run = python("app.py", CTPY_CACHE_DIR=os.devnull)
    assert run.stdout == "refused\n", run.stderr

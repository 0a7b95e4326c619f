"""What a body asks the wrapper to zero is zero when it starts, whatever was there."""

import ctypes

import pytest

from ctpy.abi.entry import FIRST_FAILURE, Failure
from ctpy.abi.symbols import JIT_ENTRY
from ctpy.backend.linker import link
from ctpy.runtime.loader import Library
from tests.runtime.bodies import assemble, buffer, entry_for, scalar

# Returns `status` if the three places are clear, and 1 if not. It leaves them dirty.
PLACES = (
    "lea rdi, [rbp+256]; mov ecx, 200",
    "mov rdi, V1; mov rcx, S1",
    "mov rdi, V2; mov rcx, S2",
)
CODE = "xor edx, edx;" + "".join(
    f"{place}; 2: or dl, [rdi]; mov byte ptr [rdi], 7; inc rdi; dec rcx; jnz 2b;"
    for place in PLACES
)
CODE += "mov rax, V0; mov ecx, 1; test edx, edx; cmovnz eax, ecx"
SLOTS = (
    scalar("status", secret=False),
    buffer("out", role="result", capacity=100, zeroed=True),
    buffer("local", role="scratch", capacity=3000, zeroed=True),
)


def call(status, **changes):
    body = assemble(CODE)
    library = Library.from_bytes(link(body, entry_for(body, SLOTS, zeroed=(256, 456), **changes)))
    out, length = ctypes.create_string_buffer(b"\xa5" * 101, 101), ctypes.c_size_t(101)
    function = library.function(JIT_ENTRY, "int", 3)
    return function(status, ctypes.addressof(out), ctypes.addressof(length)), out.raw


@pytest.mark.parametrize("isolation", ["stack", "concurrent", "none"])
def test_locals_results_and_scratch_start_as_zeroes(isolation):
    for _ in range(2):
        assert call(0, isolation=isolation) == (0, b"\7" * 100 + b"\xa5")


def test_a_failed_argument_check_still_writes_nothing():
    failures = (Failure("builtins:ValueError", "", argument=True),)
    assert call(FIRST_FAILURE, failures=failures) == (FIRST_FAILURE, b"\xa5" * 101)
    assert call(0, failures=failures) == (0, b"\7" * 100 + b"\xa5")

"""Run a random program as a batch, with some parameters shared, in lanes if it can be."""

import random
import zlib

from tests.support.batches import AVX2, IFMA, Forced, assert_agree, with_shared
from tests.support.inputs import arguments_for


def assert_batch_agrees(function, generator, target="avx2", most_steps=0, count=8):
    """The target "baseline" stands for rows that run one after another. Gives the batch."""
    parameters = function._signature.parameters
    source = random.Random(zlib.crc32(function.__wrapped__.__code__.co_code))
    shared = [name for name in list(parameters)[1:] if source.random() < 0.25]
    options = IFMA if target == "avx512" else AVX2, target != "baseline"
    batch = Forced(function, shared, *options)
    if written := {x.row.name for x in batch.build.rows.columns if x.shared and x.row.written}:
        batch = Forced(function, [name for name in shared if name not in written], *options)
    rows = []
    for _ in range(count):  # runs of rows that differ only in secrets, so that lanes are filled
        leader = arguments_for(function, source)
        for _ in range(source.choice([1, 1, 2, 5, 9])):
            parts = zip(parameters.values(), leader, arguments_for(function, source))
            rows.append(tuple(own if _is_free(said, own, x) else x for said, x, own in parts))
    rows = [
        row for row in with_shared(function, batch.shared, rows) if generator.ends(function, row)
    ]
    batch.most_steps = most_steps
    if rows:
        assert_agree(batch, rows)
    return batch


def _is_free(said, own, leaders):
    """Whether a row can have its own value and still run beside its leader."""
    return said.label != "public" and (not hasattr(own, "__len__") or len(own) == len(leaders))

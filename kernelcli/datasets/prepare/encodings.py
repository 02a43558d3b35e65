"""The encodings that a kernel's requests come to on a table's columns of objects."""

from collections.abc import Sequence

import numpy as np

from kernelcli.arrays import bytes_of
from kernelcli.datasets.dataset import Dataset
from kernelcli.objects.column import Heading
from kernelcli.objects.encoder import Encoder
from kernelcli.objects.encoding import Encoding
from kernelcli.objects.request import Request


def _wanted(rows: Dataset, requests: Sequence[Request]) -> list[tuple[int, Heading, Encoder]]:
    """Each column and encoder once, however many parts of the kernel ask for them."""
    if not rows.objects:
        return []
    inputs = {heading: at for at, heading in rows.layout.objects.items()}
    chosen = dict.fromkeys((request.choose(list(inputs)), request.encoder) for request in requests)
    return [(inputs[heading], heading, encoder) for heading, encoder in chosen]


def fit_encodings(train: Dataset, requests: Sequence[Request]) -> list[Encoding]:
    return [
        Encoding.fit(at, heading, encoder, train.objects[at], train.x[:, at].astype(np.int64), train.weights)
        for at, heading, encoder in _wanted(train, requests)
    ]


def encoded_bytes(rows: Dataset, requests: Sequence[Request]) -> int:
    """At most what the blocks of these rows' objects will take."""
    return sum(
        bytes_of(encoder.counts(rows.objects[at]).matrix) for at, _, encoder in _wanted(rows, requests)
    )

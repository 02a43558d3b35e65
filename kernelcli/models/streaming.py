"""Predicting a few rows at a time, so that working memory does not grow with the rows."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from msgspec import structs

from kernelcli.gram.tiles import slices
from kernelcli.models.fit import Fit
from kernelcli.models.outputs import Predictions
from kernelcli.solvers.budget import Progress, no_progress
from kernelcli.spilled import SpilledTable

# What is wanted of a model of several class pairs. Each includes those before it. "metrics" may put scores on disk.
Wanted = Literal["labels", "metrics", "scores", "decisions"]

_BYTES_AT_ONCE = 16_000_000  # Of rows and their decision values. Memory that is used again is much quicker.
_COPIES = 10  # Of those, in error bounds, votes and the coupling of probabilities.
_SHARE_FOR_SCORES = 0.25


def in_pieces(
    predict: Callable[[slice], Predictions],
    count: int,
    row_size: int,
    fit: Fit,
    memory: int,
    wanted: Wanted,
    progress: Progress = no_progress,
) -> Predictions:
    """`predict` takes a span of the `count` rows. It makes `row_size` numbers of each, beside the decision values."""
    rows_at_once = min(memory // _COPIES, _BYTES_AT_ONCE) // (8 * (row_size + len(fit.bias)))
    spans = slices(count, max(rows_at_once, 1))
    whole: dict[str, Any] = {}
    for span in spans:
        piece = _only(wanted, predict(span), fit)
        progress(span.stop / count)
        if len(spans) == 1:
            return piece
        arrays = {name: array for name, array in structs.asdict(piece).items() if array is not None}
        if piece.probabilities is not None:  # They are the scores too.
            del arrays["scores"]
        for name, array in arrays.items():
            if name not in whole:
                may_spill = name == "scores" and wanted == "metrics" and fit.n_classes > 2
                whole[name] = _room_for(count, array, memory if may_spill else np.inf)
            whole[name][span] = array
    whole.setdefault("scores", whole.get("probabilities"))
    return Predictions(**whole)


def _only(wanted: Wanted, piece: Predictions, fit: Fit) -> Predictions:
    if wanted == "decisions" or fit.n_classes <= 2:
        return piece
    scores = None if wanted == "labels" and piece.probabilities is None else piece.scores
    return structs.replace(piece, decision=np.empty((len(piece.values), 0)), scores=scores)


def _room_for(count: int, piece: Any, memory: float) -> Any:
    if count * piece[0].nbytes > _SHARE_FOR_SCORES * memory:
        return SpilledTable(count, piece.shape[1])
    return np.empty((count, *piece.shape[1:]), piece.dtype)

"""A trained model: predicting with it, saving it and loading it."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelcli.api.calls import check_level, relayed_warnings, resources_of
from kernelcli.api.rows import new_rows
from kernelcli.arrays import Floats
from kernelcli.datasets import load_new
from kernelcli.errors import InputError
from kernelcli.files import check_outputs
from kernelcli.kernels import Kernel
from kernelcli.models import trained
from kernelcli.store.model_file import load_model, save_model, warn_unless_converged


@dataclass(frozen=True, kw_only=True, eq=False)
class Prediction:
    """What `Model.predict` returns. Each array has one entry for each row."""

    values: NDArray[Any]  # Labels as text, numbers, or a row of components.
    decision: Floats
    probabilities: Floats | None  # Columns in the order of `Model.classes`.
    std: Floats | None
    lower: Floats | None = None  # The ends of the interval, if one was asked for.
    upper: Floats | None = None
    metrics: dict[str, float | None] | None  # Where the data has the target.


class Model:
    """Comes from `train` or `load`, and includes its preprocessing."""

    def __init__(self, model: trained.TrainedModel) -> None:
        self._model = model

    @property
    def type(self) -> str:
        """The machine, as `model.type` names it in a config."""
        return self._model.machine.name

    @property
    def kernel(self) -> Kernel:
        """With numbers in place of words such as `gamma="scale"`."""
        return self._model.kernel

    @property
    def classes(self) -> list[str] | None:
        """The labels that it predicts, spelled as in training. Of two, the second is positive."""
        return None if self._model.classes is None else list(self._model.classes)

    @property
    def columns(self) -> list[str]:
        """The names of its input columns, in the order that `predict` takes them."""
        return self._model.layout.columns

    def predict(
        self,
        data: Any,
        *,
        std: bool = False,
        interval: float | None = None,
        threads: int | None = None,
        memory: int | str | None = None,
    ) -> Prediction:
        """`data` is a file or a built-in set; rows, dense or sparse; a mapping of names to columns; or, for a
        model of one such column, a list of strings or graphs.

        `std` asks a Gaussian process for its standard deviations too, which cost more than the means.
        `interval` is the level of a prediction interval, such as 0.9.
        """
        check_level(interval)
        model = self._model
        resources = resources_of(threads, memory)
        with relayed_warnings():
            if isinstance(data, str | os.PathLike):
                rows = load_new(os.fspath(data), model.layout, task=model.machine.data_task)
            else:
                rows = new_rows(data, model.layout)
            model.preprocessor.warn_of_far_rows(rows)
            found = model.predict(rows, resources, std=std, interval=interval)
            scores = model.machine.score(found, rows)
        return Prediction(
            values=found.values if model.classes is None else np.array(model.classes)[found.values],
            decision=found.decision[:, 0] if found.decision.shape[1] == 1 else found.decision,
            probabilities=found.probabilities,
            std=found.std,
            lower=found.lower,
            upper=found.upper,
            metrics=scores.metrics if scores else None,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file that `--save` writes."""
        if not self._model.machine.accepts(self._model.fit):  # Or `load` would call the file damaged.
            raise InputError("save: a model file holds one target; fit a model for each column of y")
        check_outputs({"save": os.fspath(path)}, ())
        save_model(self._model, os.fspath(path))

    def __repr__(self) -> str:
        return f"<Model {self.type}, {self.kernel}>"


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file. It holds no code, so the class of a custom kernel must be imported first."""
    with relayed_warnings():
        model = load_model(os.fspath(path))
        warn_unless_converged(model)
    return Model(model)

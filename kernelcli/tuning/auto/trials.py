"""Turning a kernel search's candidates into configs and trials, and cross-validating those."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import numpy as np
from msgspec import structs

from kernelcli.config import Choice, Config
from kernelcli.datasets import Dataset
from kernelcli.experiment.preparation import Prepared
from kernelcli.kernels import Kernel
from kernelcli.models import Model
from kernelcli.models.base import GridScale
from kernelcli.running.chains import MayStart
from kernelcli.running.trial import Trial
from kernelcli.system.errors import collect_warnings
from kernelcli.system.schema import LEARN, fields_of, to_tree
from kernelcli.tuning.auto.budget import SearchBudget
from kernelcli.tuning.auto.candidates import Candidate
from kernelcli.tuning.auto.settings import AutoSettings
from kernelcli.tuning.scored import Scored, best_first
from kernelcli.tuning.values import axis_values

# It is given each scored trial, and whether that was computed just now or came from the journal.
OnScored = Callable[[Scored, bool], None]
# It cross-validates trials on the given rows, for as long as `MayStart` allows.
Score = Callable[[list[Trial], Dataset, OnScored, MayStart], None]
# The values to try for each key. `gamma` is a key of the kernel, and the others are keys of the model.
Axes = dict[str, list[Any]]

_ROWS_FOR_DIAGONAL = 1000


class Trials:
    """The trials of one search, all on the same rows."""

    def __init__(
        self, bases: list[Trial], settings: AutoSettings, rows: Dataset, score: Score, budget: SearchBudget
    ) -> None:
        """`bases` are trials with no kernel yet. They hold what the user's own grid and flags fix."""
        self.rows = rows
        self.config = bases[0].config
        self.has_result = False
        self.has_cut_a_grid = False
        self._bases = bases
        self._settings = settings
        self._score = score
        self._budget = budget
        self._scored: dict[str, Scored] = {}
        self._longest_trial = 0.0  # The seconds of the slowest trial in the grid that is being scored.

    def ranking(self, scored: Iterable[Scored] | None = None) -> list[Scored]:
        """Return these scored trials, or by default all of them, best first."""
        return best_first(self._scored.values() if scored is None else scored, str(self.config.metric))

    def configured(self, candidate: Candidate, config: Config | None = None) -> Config:
        """Return the config, by default the first base's, with all that the candidate sets and the user left open."""
        config = config or self.config
        stated = self._settings.stated
        if "dataset.scale" not in stated:
            config = structs.replace(config, dataset=structs.replace(config.dataset, scale=candidate.scale))
        if not candidate.terms:
            return config
        config = config.with_kernel(Kernel.from_tree(candidate.expression))
        if config.kernel.learns:
            config = self._for_learning(config, candidate)
        return self._with_log_target(config) if candidate.logs_target else config

    def _for_learning(self, config: Config, candidate: Candidate) -> Config:
        if self._settings.chooses_model:
            keys = self._keys_for_metric()
            model = self._model_for(candidate, keys)
            reason = f"it suits {config.metric} on these classes"
            choices = (
                *(one for one in config.choices if one.key.partition(".")[0] != "model"),
                Choice("model", model.name),
                *(Choice(f"model.{key}", value, reason) for key, value in keys.items()),
            )
            config = structs.replace(config, model=model, _choices=choices)
        config = structs.replace(config, model=config.model.for_learned_kernel(self._settings.stated))
        # The likelihood judges how a period continues past the data, which predicting rows within it does not.
        usual = "likelihood" if candidate.is_periodic else config.learning_settings.objective
        config = structs.replace(config, learning=config.learning or usual)
        return structs.replace(config, learning_rows=self._settings.rows_to_learn(config))

    def _model_for(self, candidate: Candidate, keys: dict[str, Any]) -> Model:
        """Return the model whose objective the candidate is learned by, since the values suit that one best."""
        if self.rows.classes is None:
            return Model.from_tree("gp" if candidate.is_periodic else {"type": "ridge", "task": "regression"})
        return Model.from_tree({"type": "ridge", "task": "classification"} | keys)

    def _keys_for_metric(self) -> dict[str, Any]:
        """Return the threshold or the costs with which ridge finds as many rows of a rare class as the metric wants.

        Ridge estimates 2p − 1. Balanced accuracy is highest if p is cut at the share of the positive class. MCC, and
        F1 for a positive minority, are highest about halfway from there to 1/2.
        """
        classes, metric = self.rows.classes, self.config.metric
        if classes is None:
            return {}
        totals = self.rows.class_totals()
        if len(classes) > 2:
            costs = {
                label: float(totals.max() // total)
                for label, total in zip(classes, totals, strict=True)
                if 0 < 2 * total <= totals.max()
            }
            return {"costs": costs} if costs and metric == "balanced_accuracy" else {}
        mean = float((totals[1] - totals[0]) / totals.sum())
        cuts = {"balanced_accuracy": mean, "mcc": mean / 2, "f1": min(mean / 2, 0.0)}
        return {"threshold": round(cuts[metric], 3)} if metric in cuts else {}

    def _with_log_target(self, config: Config) -> Config:
        """Return the config with a log target, and with the model's keys that are in its units converted."""
        y = np.asarray(self.rows.y)
        ratio = float(np.log(y).std() / y.std())
        values = {
            key: float(f"{getattr(config.model, key) * ratio:.2g}") for key in config.model.in_target_units
        }
        dataset = structs.replace(config.dataset, target_transform="log")
        return structs.replace(config, dataset=dataset, model=structs.replace(config.model, **values))

    def model_axes(self, model: Model, prepared: Prepared) -> Axes:
        """Return the axes for those of the model's keys that the user left open, scaled to this kernel and target."""
        kernel, rows, learning = prepared.kernel, prepared.dataset, prepared.learning
        diagonal = float(kernel.diagonal(kernel.points(prepared.x[:_ROWS_FOR_DIAGONAL])).mean()) or 1.0
        spread = float(np.std(rows.y)) if rows.y is not None and rows.classes is None else 1.0
        noise_ratio = learning.noise / learning.amplitude / diagonal if learning else None
        error = float(np.sqrt(np.mean(learning.residuals**2))) if learning else None
        grid = model.scaled_grid(GridScale(diagonal, spread or 1.0, noise_ratio, error))
        stated = self._settings.stated
        return {key: axis_values(values) for key, values in grid.items() if f"model.{key}" not in stated}

    def cross_validate(self, candidate: Candidate, axes: Axes) -> list[Scored]:
        """Score as much of the candidate's grid as time allows."""
        trials = {}
        for base, values in product(self._bases, product(*axes.values())):
            trial = self._trial(base, candidate, dict(zip(axes, values, strict=True)))
            trials[repr(trial.settings)] = trial
        new = [trial for name, trial in trials.items() if name not in self._scored]
        self._longest_trial = 0.0
        with collect_warnings():
            self._score(new, self.rows, self._keep, self._may_start_trial)
        scored = [self._scored[name] for name in trials if name in self._scored]
        self.has_cut_a_grid |= len(scored) < len(trials)
        return scored

    def _trial(self, base: Trial, candidate: Candidate, keys: dict[str, Any]) -> Trial:
        config = self.configured(candidate, base.config)
        kernel = structs.replace(config.kernel, gamma=keys.pop("gamma")) if "gamma" in keys else config.kernel
        attributes = {key: attribute for key, attribute, _ in fields_of(type(config.model))}
        model = structs.replace(config.model, **{attributes[key]: value for key, value in keys.items()})
        settings = base.settings | {"kernel": to_tree(kernel), "dataset.scale": config.dataset.scale}
        if candidate.logs_target:
            settings["dataset.target_transform"] = "log"
        if self._settings.chooses_model:
            settings["model.type"] = model.name
        settings |= {f"model.{key}": value for key, value in keys.items() if value is not LEARN}
        return Trial(
            structs.replace(config, kernel=kernel, model=model), settings, base.data, is_from_auto=True
        )

    def _may_start_trial(self) -> bool:
        """Return whether the time left is enough for the grid's slowest trial. Until one succeeds, any may start."""
        left = self._budget.left
        return not self.has_result or (left > 0 and left >= self._longest_trial)

    def _keep(self, scored: Scored, is_new: bool) -> None:
        trial, result = scored
        self._scored[repr(trial.settings)] = scored
        self.has_result |= result.status != "failed"
        self._longest_trial = max(self._longest_trial, result.seconds)
        if not is_new:
            self._budget.resumed_seconds += result.seconds

"""The search: plain kernels on grids, then learned scales, and then sums and products that grow while they pay.

Cross-validation ranks the candidates. A learned one first has to earn its folds by its marginal likelihood, which
costs one fit and not five.
"""

import math
import time
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import is_sparse
from kernelcli.config import Config
from kernelcli.config.settings import SweepSpec
from kernelcli.datasets import Dataset
from kernelcli.datasets.prepare.forward import split_last
from kernelcli.datasets.prepare.splits import split_rows
from kernelcli.datasets.spec import Scale
from kernelcli.errors import InputError, collect_warnings, warn
from kernelcli.experiment.defaults.scaling import Spreads
from kernelcli.experiment.learning import MOST_ROWS, Learning
from kernelcli.experiment.preparation import Prepared, prepare, preprocess
from kernelcli.kernels import Kernel
from kernelcli.models.base import Magnitudes
from kernelcli.resources import Resources, until
from kernelcli.schema import LEARN, fields_of, to_tree
from kernelcli.solvers.budget import Progress
from kernelcli.sweep.auto.candidates import Candidates, Terms, expression_of, scaled
from kernelcli.sweep.chains import GoesOn
from kernelcli.sweep.grid import Cell
from kernelcli.sweep.ranking import ranked
from kernelcli.sweep.records import Record
from kernelcli.sweep.values import axis_values

USUAL_BUDGET = 60.0

# Hears of a cell's record, and whether it was computed just now or came from the journal.
Scored = Callable[[Cell, Record, bool], None]
# Cross-validates cells on rows, for as long as it is told to go on.
Score = Callable[[list[Cell], Dataset, Scored, GoesOn], None]

_SEARCHED_ROWS = 4000  # At the usual budget. Time grows about as their square.
_SEARCHED_ROWS_OF_WHOLE_MATRICES = 2000
_GAMMA_STEPS = (1, 1 / 4, 4, 1 / 16)  # The likeliest first, since the budget may end within the grid.
_EXTENSIONS = 2
_WILD_RANGE_RATIO = 100
_SHARE_FOR_PLAIN = 0.4  # Of the budget, where there is anything to learn.
_LEARNING_SECONDS = 3.0  # A first guess, on the most rows.
_MOST_SEEDS_VALIDATED = 2
_MARGIN = 1.1  # On an estimate of time.
_LEAST_GAIN = 3.0  # Nats of evidence, for a kernel to grow.
_ALLOWANCE_PER_ROW = 0.03  # Nats by which a seed may trail the likeliest, and still get folds.


class _Screened(Struct, frozen=True):
    terms: Terms
    prepared: Prepared
    learning: Learning
    seconds: float


def budget_of(spec: SweepSpec) -> float:
    """The seconds that a search may take. One that is given only a number of kernels has no limit."""
    return spec.budget or (math.inf if spec.samples else USUAL_BUDGET)


def rows_to_search(config: Config, spec: SweepSpec, n_rows: int) -> int:
    """How many of so many rows the kernels are ranked on."""
    usual = _SEARCHED_ROWS_OF_WHOLE_MATRICES if config.model.least_memory(n_rows) else _SEARCHED_ROWS
    most = round(usual * math.sqrt((spec.budget or USUAL_BUDGET) / USUAL_BUDGET))
    return min(n_rows, max(MOST_ROWS // 2, most))


class KernelSearch:
    def __init__(
        self, bases: list[Cell], rows: Dataset, score: Score, resources: Resources, progress: Progress
    ) -> None:
        """`bases` have the kernel `auto`, and hold what the user's own grid and flags fix."""
        self._bases = bases
        self._config = bases[0].config
        self._spec = bases[0].search or SweepSpec()
        self._score = score
        self._resources = resources
        self._progress = progress
        self._budget = budget_of(self._spec)
        self._started = time.perf_counter()
        self._resumed_seconds = 0.0
        self._tried = 0
        self._has_result = False
        self._longest_cell = 0.0  # Of the grid that is being scored.
        self._has_cut_a_grid = False
        self._scored: dict[str, tuple[Cell, Record]] = {}
        self._plain: dict[str, set[str]] = {}  # The keys of each plain kernel's records.
        self._longest_plain = 0.0
        self._has_verdict_on_learning = False  # A learned kernel got its folds, or could not be fitted.
        self._rows = self._sample(rows)
        self._learning_seconds = _LEARNING_SECONDS * (min(len(self._rows), MOST_ROWS) / MOST_ROWS) ** 2
        self._tuning_seconds = 0.0  # Of the model's own grid on one kernel.

    def run(self) -> list[tuple[Cell, Record]]:
        """Best first."""
        scales = self._scales()
        candidates = Candidates.of(self._preprocessed("auto", scales[0]))
        queue = self._plain_queue(candidates, scales)
        can_learn = candidates.is_narrow or len(candidates.objects) + bool(candidates.n_vector_inputs) > 1
        if can_learn:
            self._try_plain(queue, _SHARE_FOR_PLAIN, (self._spec.samples or math.inf) / 2)
        else:
            self._try_plain(queue, 1)
        favourites = [self._best_plain(kernels) for kernels in candidates.objects]
        # One column has nothing to be balanced against, and unscaled, its periods read in its own units.
        self._try_learned(
            candidates, favourites, scales[-1] if candidates.n_vector_inputs == 1 else scales[0]
        )
        self._try_plain(queue, 1)  # With what learning left over.
        self._warn_of_untried(queue, can_learn)
        return self._ranking(self._scored.values())

    def _ranking(self, scored: Iterable[tuple[Cell, Record]]) -> list[tuple[Cell, Record]]:
        by_key = {record.key: (cell, record) for cell, record in scored}
        return [
            by_key[record.key]
            for record in ranked([record for _, record in by_key.values()], str(self._config.metric))
        ]

    def _sample(self, rows: Dataset) -> Dataset:
        config = self._config
        most = rows_to_search(config, self._spec, len(rows))
        if len(rows) == most:
            return rows
        warn(
            f"to keep to sweep.budget, kernels are ranked on about {most:,} rows; the best is then fitted on all"
        )
        share = most / len(rows)
        is_forward = config.cv is not None and config.cv.is_forward
        _, chosen = split_last(rows, share) if is_forward else split_rows(rows, share, config.seed)
        return rows.take(chosen)

    def _scales(self) -> list[Scale]:
        """The user's; or else standard, and none too where the columns are alike enough for that to make sense."""
        scale = self._config.dataset.scale
        assert scale != "auto"
        if "dataset.scale" in self._bases[0].stated or is_sparse(self._rows.x):
            return [scale]
        if len(self._rows.objects) == self._rows.layout.n_inputs:
            return ["none"]
        is_hopeless_unscaled = Spreads.of(self._rows).range_ratio >= _WILD_RANGE_RATIO
        return ["standard"] if is_hopeless_unscaled else ["standard", "none"]

    @property
    def _spent(self) -> float:
        """Cells from the journal count as they took, so that a resumed search stops about where the first would."""
        return time.perf_counter() - self._started + self._resumed_seconds

    def _admit(self, seconds: float, share: float = 1.0) -> bool:
        """Counts a candidate, if there is room for one that takes so long. The first always has room."""
        if self._tried and (self._tried == self._spec.samples or not self._has_time(seconds, share)):
            return False
        self._progress(max(self._spent / self._budget, self._tried / (self._spec.samples or math.inf)))
        self._tried += 1
        return True

    def _has_time(self, seconds: float, share: float = 1.0) -> bool:
        return self._spent + _MARGIN * seconds <= share * self._budget

    def _may_start_cell(self) -> bool:
        """If the time left would do for the grid's longest cell so far. Until one gives a result, any may start."""
        left = self._budget - self._spent
        return not self._has_result or (left > 0 and left >= self._longest_cell)

    def _configured(self, config: Config, kernel: str | Kernel, scale: Scale) -> Config:
        if "dataset.scale" not in self._bases[0].stated:
            config = structs.replace(config, dataset=structs.replace(config.dataset, scale=scale))
        return structs.replace(config, kernel=Kernel.from_tree(kernel) if isinstance(kernel, str) else kernel)

    def _preprocessed(self, expression: str, scale: Scale) -> Prepared:
        with collect_warnings():  # They are about a candidate, and the refit repeats those of the best.
            return preprocess(self._configured(self._config, expression, scale), self._rows, self._resources)

    def _plain_queue(self, candidates: Candidates, scales: list[Scale]) -> list[tuple[str, Scale]]:
        queue = [(kernel, scales[0]) for kernel in candidates.plain()]
        if self._config.model.takes_part_in_learning and candidates.is_narrow:
            # It learns even gamma, so one more plain kernel would cost as much as learned scales.
            return [one for one in queue if one[0] != "laplacian"]
        return [*queue, ("rbf", scales[1])] if len(scales) > 1 and candidates.n_vector_inputs > 1 else queue

    def _try_plain(self, queue: list[tuple[str, Scale]], share: float, most: float = math.inf) -> None:
        """Takes kernels off the queue, while `share` of the budget lasts and fewer than `most` have been tried."""
        while queue and self._tried < most and self._admit(self._longest_plain, share):
            expression, scale = queue.pop(0)
            before = self._spent
            try:
                scored = self._tune_plain(expression, scale, share)
                self._plain.setdefault(expression, set()).update(record.key for _, record in scored)
            except InputError as error:
                if not self._scored and not queue:
                    raise
                warn(f"the search passed over {expression}: {error}")
            self._longest_plain = max(self._longest_plain, self._spent - before)

    def _best_plain(self, kernels: list[str]) -> str:
        ranking = self._ranking(self._scored.values())
        return next(
            (one for _, record in ranking for one in kernels if record.key in self._plain.get(one, ())),
            kernels[0],
        )

    def _warn_of_untried(self, queue: list[tuple[str, Scale]], can_learn: bool) -> None:
        untried = [expression for expression, _ in queue if expression not in self._plain]
        if can_learn and not self._has_verdict_on_learning:
            untried.append("learned kernels")
        if self._spec.samples is not None:
            untried = []
        if self._has_cut_a_grid:
            untried.insert(0, "the rest of a grid")
        if untried:
            warn(
                f"the search had no time for {', '.join(untried)}; raise sweep.budget from {self._budget:g} s"
            )

    def _tune_plain(self, expression: str, scale: Scale, share: float) -> list[tuple[Cell, Record]]:
        has_gamma = expression in ("rbf", "laplacian")
        prepared = self._preprocessed(f"{expression}(gamma=median)" if has_gamma else expression, scale)
        kernel = Kernel.from_tree(expression)
        axes = self._model_axes(prepared)
        if has_gamma and self._config.model.takes_part_in_learning:
            kernel = structs.replace(kernel, gamma=LEARN)
        elif has_gamma:
            centre = 2.0 ** round(math.log2(2 * to_tree(prepared.kernel)["gamma"]))
            axes["gamma"] = [centre * step for step in _GAMMA_STEPS]
        before = self._spent
        scored = self._cross_validate(kernel, scale, axes)
        seconds = self._spent - before
        if not self._config.model.takes_part_in_learning:
            self._tuning_seconds = max(self._tuning_seconds, seconds / len(axes.get("gamma", [0])))
        for _ in range(_EXTENSIONS):
            if not scored or not self._has_time(seconds, share):
                break
            if not (beyond := _beyond_the_edge(self._ranking(scored), axes)):
                break
            axes = {key: sorted([*values, *beyond.get(key, [])]) for key, values in axes.items()}
            scored = self._cross_validate(kernel, scale, axes)
        return scored

    def _model_axes(self, prepared: Prepared) -> dict[str, list[Any]]:
        kernel = prepared.kernel
        diagonal = float(kernel.diagonal(kernel.points(prepared.x[:MOST_ROWS])).mean()) or 1.0
        rows = prepared.dataset
        spread = float(np.std(rows.y)) if rows.y is not None and rows.classes is None else 1.0
        learning = prepared.learning
        levels = (
            (learning.noise, learning.noise / learning.amplitude / diagonal) if learning else (None, None)
        )
        grid = self._config.model.scaled_grid(Magnitudes(diagonal, spread or 1.0, *levels))
        stated = self._bases[0].stated
        return {key: axis_values(values) for key, values in grid.items() if f"model.{key}" not in stated}

    def _cross_validate(
        self, kernel: Kernel, scale: Scale, axes: dict[str, list[Any]]
    ) -> list[tuple[Cell, Record]]:
        """The cells of the grid that there is time for. `gamma` is the kernel's, and the other keys are the model's."""
        attributes = {key: attribute for key, attribute, _ in fields_of(type(self._config.model))}
        cells = {}
        for base, values in product(self._bases, product(*axes.values())):
            keys = dict(zip(axes, values, strict=True))
            own = structs.replace(kernel, gamma=keys.pop("gamma")) if "gamma" in keys else kernel
            config = self._configured(base.config, own, scale)
            machine = structs.replace(config.model, **{attributes[key]: value for key, value in keys.items()})
            settings = base.settings | {"kernel": to_tree(own), "dataset.scale": config.dataset.scale}
            settings |= {f"model.{key}": value for key, value in keys.items() if value is not LEARN}
            cells[repr(settings)] = Cell(structs.replace(config, model=machine), settings, self._tried)
        new = [cell for mark, cell in cells.items() if mark not in self._scored]
        self._longest_cell = 0.0
        with collect_warnings():
            self._score(new, self._rows, self._keep, self._may_start_cell)
        scored = [self._scored[mark] for mark in cells if mark in self._scored]
        self._has_cut_a_grid |= len(scored) < len(cells)
        return scored

    def _keep(self, cell: Cell, record: Record, is_new: bool) -> None:
        self._scored[repr(cell.settings)] = cell, record
        self._has_result |= record.status != "failed"
        self._longest_cell = max(self._longest_cell, record.seconds)
        if not is_new:
            self._resumed_seconds += record.seconds

    def _try_learned(self, candidates: Candidates, favourites: list[str], scale: Scale) -> None:
        tried: set[Terms] = set()
        seeds = self._screen_all(candidates.seeds(favourites), tried, scale)
        if not seeds:
            return
        leader = seeds[0]
        for seed in self._worth_folds(seeds):
            self._validate(seed, scale)
        while True:
            grown = self._screen_all(
                candidates.grown(leader.terms, leader.learning, favourites), tried, scale, leader
            )
            if not grown or grown[0].learning.evidence < leader.learning.evidence + _LEAST_GAIN:
                return
            leader = grown[0]
            self._validate(leader, scale)

    def _worth_folds(self, seeds: list[_Screened]) -> list[_Screened]:
        """The likeliest. On classes the likelihood undervalues laplacian, which mostly classifies best of all."""
        leader = seeds[0]
        allowance = _LEAST_GAIN + _ALLOWANCE_PER_ROW * leader.learning.n_rows * leader.learning.n_outputs
        near = [seed for seed in seeds if seed.learning.evidence >= leader.learning.evidence - allowance]
        on_classes = self._rows.classes is not None
        sure = [seed for seed in seeds if on_classes and seed.terms == (scaled("laplacian"),)]
        return [*sure, *(seed for seed in near if seed not in sure)][:_MOST_SEEDS_VALIDATED]

    def _screen_all(
        self, candidates: Iterable[Terms], tried: set[Terms], scale: Scale, leader: _Screened | None = None
    ) -> list[_Screened]:
        """Best first. It goes on only while the best so far could still be cross-validated afterwards."""
        found: list[_Screened] = []
        for terms in candidates:
            best = found[0] if found else leader
            seconds = best.seconds if best else self._learning_seconds
            if terms in tried or not self._admit(seconds + self._folds_seconds(seconds)):
                continue
            tried.add(terms)
            found = sorted(
                [*found, *filter(None, [self._screen(terms, scale)])], key=lambda one: -one.learning.evidence
            )
        return found

    def _folds_seconds(self, learning_seconds: float) -> float:
        """To cross-validate a learned kernel, and to learn it once more if it wins."""
        cv = self._config.cv
        assert cv is not None
        rows = len(self._rows)
        shrink = (min(rows * (1 - 1 / cv.folds), MOST_ROWS) / min(rows, MOST_ROWS)) ** 2
        return learning_seconds * (1 + cv.folds * cv.repeats * shrink) + self._tuning_seconds

    def _screen(self, terms: Terms, scale: Scale) -> _Screened | None:
        before = self._spent
        config = self._configured(self._config, expression_of(terms), scale)
        config = structs.replace(config, model=config.model.for_learning(self._bases[0].stated))
        prepared = None
        try:
            with collect_warnings(), until(time.monotonic() + self._budget - before):
                prepared = prepare(config, self._rows, self._resources)
        except InputError as error:
            warn(f"the search passed over {expression_of(terms)}: {error}")
            self._has_verdict_on_learning = True
            return None
        seconds = self._spent - before
        return (
            _Screened(terms, prepared, prepared.learning, seconds) if prepared and prepared.learning else None
        )

    def _validate(self, screened: _Screened, scale: Scale) -> None:
        if self._has_time(self._folds_seconds(screened.seconds) / _MARGIN):
            self._has_verdict_on_learning = True
            self._cross_validate(
                Kernel.from_tree(expression_of(screened.terms)), scale, self._model_axes(screened.prepared)
            )


def _beyond_the_edge(
    ranking: list[tuple[Cell, Record]], axes: dict[str, list[Any]]
) -> dict[str, list[float]]:
    """One more value on each open-ended axis whose end the best cell lies on."""
    best = ranking[0][0].settings
    beyond = {}
    for key, values in axes.items():
        value = best["kernel"].get("gamma") if key == "gamma" else best.get(f"model.{key}")
        if key in ("gamma", "C", "lambda") and len(values) > 1 and value in (min(values), max(values)):
            inner = sorted(values)[1 if value == min(values) else -2]
            beyond[key] = [float(f"{value * value / inner:.6g}")]
    return beyond

"""The kernel search.

It starts from the strongest kernel that suits the columns, chooses a scaling for it, and adds terms for as long as they
pay. Screening makes those choices. Cross-validation then ranks the result beside any simple kernel that came close.
"""

import math

import numpy as np
from msgspec import structs

from kernelcli.datasets import Dataset
from kernelcli.datasets.prepare.forward import split_last
from kernelcli.datasets.prepare.splits import split_rows
from kernelcli.datasets.spec import Scale
from kernelcli.experiment.preparation import preprocess
from kernelcli.running.trial import Trial
from kernelcli.solvers.budget import Progress
from kernelcli.system.arrays import is_sparse
from kernelcli.system.errors import collect_warnings, warn
from kernelcli.system.resources import Resources
from kernelcli.tuning.auto.budget import SearchBudget
from kernelcli.tuning.auto.candidates import SIMPLE_KERNELS, Candidate, Candidates, Terms
from kernelcli.tuning.auto.plain import PlainKernels
from kernelcli.tuning.auto.screening import Screened, Screening
from kernelcli.tuning.auto.settings import AutoSettings
from kernelcli.tuning.auto.trials import Score, Trials
from kernelcli.tuning.scored import Scored

# The share of the budget for kernels on objects, if there is a sum to learn afterwards.
_SHARE_FOR_PLAIN = 0.4
_LEAST_GAIN = 3.0  # Another scaling or a larger kernel is kept only if it raises the merit by this much.
# The merit is that of ridge regression. For a model with another loss, a kernel that trails by up to this times the
# root of the number of rows, or about two standard errors, is cross-validated too.
_CLOSENESS = 0.7
_SKEWNESS_FOR_LOG = 0.5
_MINOR_SHARE = 0.02  # A sum is also tried without a term whose relevance is below this.


class KernelSearch:
    """One run of `--kernel auto` on given rows."""

    def __init__(
        self,
        bases: list[Trial],
        settings: AutoSettings,
        rows: Dataset,
        score: Score,
        resources: Resources,
        progress: Progress,
    ) -> None:
        """`bases` are trials with no kernel yet. They hold what the user's own grid and flags fix."""
        self._config = bases[0].config
        self._settings = settings
        self._learns_penalty = settings.chooses_model or bool(self._config.model.learnable)
        self._budget = SearchBudget(settings, progress)
        # The winner must be able to fit these, also after an outer fold.
        self._all_rows = bases[0].data.train
        self._rows = self._sample(rows)
        self._trials = Trials(bases, settings, self._rows, score, self._budget)
        self._plain = PlainKernels(self._trials, self._budget, resources)
        self._screening = Screening(self._trials, self._budget, resources)
        self._scales = self._scales_for_simple_kernels()
        with collect_warnings():
            config = self._trials.configured(Candidate((), self._scales[0]))
            self._candidates = Candidates.of(preprocess(config, self._rows, resources))

    def run(self) -> list[Scored]:
        """Return the scored trials, best first."""
        candidates, plain = self._candidates, self._plain
        is_table = candidates.is_narrow and not candidates.objects
        if not is_table:
            plain.queue = candidates.plain(self._scales)
            plain.tune_queue(_SHARE_FOR_PLAIN if candidates.has_sums else 1)
        object_kernels = [plain.best_of(kernels) for kernels in candidates.objects]
        for starts in candidates.families(object_kernels):
            leader = self._develop(starts, object_kernels)
            if leader:
                self._validate(self._finalists(leader) if is_table else [leader])
        if is_table and not self._trials.has_result:  # Nothing could be learned.
            plain.queue = candidates.plain(self._scales)
            self._budget.n_kernels = 0
        plain.tune_queue()
        self._warn_of_untried()
        return self._trials.ranking()

    def _develop(self, starts: list[Terms], object_kernels: list[str]) -> Screened | None:
        """Screen the starting kernels, and then change the best for as long as that pays."""
        found = self._screening.best_first(self._starts_and_variants(starts))
        if not found:
            return None
        # A variant has to be clearly better than the usual form, so that chance does not choose it.
        usual = (one for one in found if one.candidate == self._usual(one.candidate.terms))
        leader = _better(next(usual, found[0]), found, _LEAST_GAIN)
        while True:
            larger = self._candidates.grown(leader.candidate.terms, object_kernels)
            if (best := _better(leader, self._screen(leader, larger), _LEAST_GAIN)) is leader:
                break
            leader = best
        return _better(leader, self._screen(leader, _without_minor_term(leader)), -_LEAST_GAIN)

    def _screen(self, leader: Screened, kernels: list[Terms]) -> list[Screened]:
        """Screen other kernels with the leader's scaling and target."""
        others = (structs.replace(leader.candidate, terms=terms) for terms in kernels)
        return self._screening.best_first(others, leader)

    def _starts_and_variants(self, starts: list[Terms]) -> list[Candidate]:
        """Return the starting kernels, and then the first of them with a log target and with plain scaling."""
        first, *_ = usual = list(map(self._usual, starts))
        variants = [structs.replace(first, logs_target=True)] if self._may_log_target() else []
        if first.scale == "rank" and "dataset.scale" not in self._settings.stated:
            variants.append(structs.replace(first, scale="standard"))
        return usual + variants

    def _usual(self, terms: Terms) -> Candidate:
        """Return this kernel with the scaling that usually suits it."""
        candidates = self._candidates
        candidate = Candidate(terms, self._scales[0])
        if "dataset.scale" in self._settings.stated or is_sparse(self._rows.x) or not candidates.is_narrow:
            return candidate
        if not candidate.is_periodic:
            return Candidate(terms, "rank")
        # A single column needs no scaling, and without it a learned period is in the column's own units.
        return Candidate(terms, "none") if candidates.n_vector_inputs == 1 else candidate

    def _may_log_target(self) -> bool:
        """Return whether the target is positive and has a long upper tail, and the user has left its units open."""
        config, y = self._config, np.asarray(self._rows.y)
        chosen = {choice.key for choice in config.choices}
        has_stated_units = any(f"model.{key}" not in chosen for key in config.model.in_target_units)
        if self._rows.classes is not None or config.dataset.target_transform or has_stated_units:
            return False
        if not np.ptp(y) or np.min(np.asarray(self._all_rows.y)) <= 0:
            return False
        centred = (y - y.mean()) / np.ptp(y)
        return bool(np.mean(centred**3) > _SKEWNESS_FOR_LOG * centred.std() ** 3)

    def _finalists(self, leader: Screened) -> list[Screened]:
        """Screen the simple kernels, and return the best of those and the leader, then any that come close to it."""
        if leader.candidate.is_periodic:
            return [leader]
        simple = (
            structs.replace(leader.candidate, terms=(learned,), scale=scale)
            for name, learned in SIMPLE_KERNELS.items()
            for scale in (self._scales if name == "rbf" else self._scales[:1])
        )
        found = [leader, *self._screening.best_first(simple, leader)]
        least = max(one.merit for one in found) - _LEAST_GAIN
        if not self._learns_penalty:
            least -= _CLOSENESS * math.sqrt(leader.learning.n_rows)
        return sorted((one for one in found if one.merit >= least), key=lambda one: -one.merit)

    def _validate(self, finalists: list[Screened]) -> None:
        """Cross-validate the finalists in order, while there is time."""
        plain_names: dict[Terms, str] = {(learned,): name for name, learned in SIMPLE_KERNELS.items()}
        for one in finalists:
            if self._trials.has_result and not self._budget.has_time(
                self._screening.seconds_to_validate(one)
            ):
                self._screening.lacked_time = True
                continue
            name = plain_names.get(one.candidate.terms)
            if name and not self._learns_penalty:  # A grid for gamma too then takes little more time.
                self._plain.tune(structs.replace(one.candidate, terms=(name,)))
            else:
                model = self._trials.configured(one.candidate).model
                self._trials.cross_validate(one.candidate, self._trials.model_axes(model, one.prepared))

    def _sample(self, rows: Dataset) -> Dataset:
        """Return the rows to rank kernels on: all of them, or as many as the budget allows."""
        config = self._config
        most = self._settings.rows_to_search(config, len(rows))
        if len(rows) == most:
            return rows
        warn(
            f"to keep to sweep.budget, kernels are ranked on about {most:,} rows; the best is then fitted on all"
        )
        share = most / len(rows)
        is_forward = config.cv is not None and config.cv.is_forward
        _, chosen = split_last(rows, share) if is_forward else split_rows(rows, share, config.seed)
        return rows.take(chosen)

    def _scales_for_simple_kernels(self) -> list[Scale]:
        """Return the user's scaling, or else standard, and none too if that is the default for these columns."""
        scale = self._config.dataset.scale
        assert scale != "auto"
        if "dataset.scale" in self._settings.stated or is_sparse(self._rows.x):
            return [scale]
        if len(self._rows.objects) == self._rows.layout.n_inputs:
            return ["none"]
        return ["standard", "none"] if scale == "none" and self._rows.layout.n_inputs > 1 else ["standard"]

    def _warn_of_untried(self) -> None:
        untried = self._plain.untried + (["some learned kernels"] if self._screening.lacked_time else [])
        if self._settings.limits.samples:
            untried = []
        if self._trials.has_cut_a_grid:
            untried.insert(0, "the rest of a grid")
        if untried:
            seconds = self._budget.seconds
            warn(f"the search had no time for {', '.join(untried)}; raise sweep.budget from {seconds:g} s")


def _better(leader: Screened, others: list[Screened], least_gain: float) -> Screened:
    """Return the first of the others if its merit exceeds the leader's by this much, and otherwise the leader."""
    return others[0] if others and others[0].merit >= leader.merit + least_gain else leader


def _without_minor_term(leader: Screened) -> list[Terms]:
    """Return the leader's sum without its least relevant term, if it has one that adds next to nothing."""
    terms = leader.candidate.terms
    shares = [one.relevance or 0 for one in leader.learning.learned if one.parameter == "factor"]
    if (
        leader.candidate.is_periodic
        or len(terms) < 2
        or len(shares) != len(terms)
        or min(shares) > _MINOR_SHARE
    ):
        return []
    at = shares.index(min(shares))
    return [terms[:at] + terms[at + 1 :]]

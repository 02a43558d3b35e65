"""Finding the values that a config leaves to `learn`, from training rows alone, for any model.

They maximise the marginal likelihood of a Gaussian process with that kernel, its own amplitude, and its own noise.
"""

import math
from collections import Counter
from functools import cache

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Floats, Matrix
from kernelcli.datasets import CvSpec, Dataset, Preprocessor, Splitter
from kernelcli.errors import InputError, SettingError
from kernelcli.kernels import Kernel, Scale, Sum
from kernelcli.kernels.pairs import Pairs
from kernelcli.kernels.parameters import Parameter, Path, free_parameters, part_at, points_at, with_values
from kernelcli.kernels.points import Points
from kernelcli.kernels.seen import Seen
from kernelcli.kernels.vectors.stationary import StationaryKernel
from kernelcli.models import Machine
from kernelcli.models.dense.gp import Gp
from kernelcli.resources import Resources
from kernelcli.schema import LEARN, under
from kernelcli.solvers.budget import Progress

MOST_ROWS = 1000
_FIRST_NOISE = 0.1
_LEAST_VARIANCE = 0.1  # In feature space. A plain rbf has about 0.6.
_ROWS_FOR_VARIANCE = 300


class Learned(Struct, frozen=True, kw_only=True):
    name: str
    value: float  # In the data's own units, where it applies to one column.
    parameter: str
    relevance: float | None = None  # A column's share of the scaled distance, or a term's of the variance.
    on_bound: bool = False
    moved: bool = True


class Learning(Struct, frozen=True, kw_only=True):
    kernel: Kernel
    learned: list[Learned]
    idle_terms: list[str]  # Those that have values of their own, and next to no weight.
    amplitude: float
    noise: float
    log_likelihood: float
    log_likelihood_of_noise: float  # Of the same targets, with no kernel at all.
    n_parameters: int
    n_rows: int
    n_outputs: int
    steps: int
    is_settled: bool  # The optimiser ended where the likelihood is flat.

    @property
    def evidence(self) -> float:
        """Nats gained over noise, less Schwarz's penalty. A scale that the prior holds near the others costs less."""
        pooled = sum(one.relevance is not None and one.parameter != "factor" for one in self.learned)
        penalty = (self.n_parameters - pooled) * math.log(self.n_rows) / 2 + pooled / 2
        return self.log_likelihood - self.log_likelihood_of_noise - penalty

    @property
    def by_relevance(self) -> list[Learned]:
        """The terms of a sum, then the columns, and then the other values."""
        return sorted(
            self.learned,
            key=lambda one: (one.relevance is None, one.parameter != "factor", -(one.relevance or 0)),
        )

    def applied_to(self, machine: Machine) -> Machine:
        """A Gaussian process is the very model that was fitted, and so takes the noise and amplitude too."""
        if not isinstance(machine, Gp):
            return machine
        amplitude = self.amplitude if machine.amplitude is not None else None
        return structs.replace(machine, noise=self.noise, amplitude=amplitude, optimize=False)


def learn(
    kernel: Kernel,
    machine: Machine,
    rows: Dataset,
    preprocessor: Preprocessor,
    x: Matrix,
    weights: Floats,
    seed: int,
    resources: Resources,
    progress: Progress,
) -> Learning:
    """`x` and `weights` are those of `rows`, on which the kernel has been resolved."""
    from kernelcli.models.dense.likelihood import BRISK, CAREFUL, Level, Likelihood

    if rows.y is None:
        raise SettingError("kernel", "`learn` fits the kernel to a target, and this data has none")
    sample = Splitter(rows, CvSpec(), seed).sample(np.flatnonzero(weights), MOST_ROWS)
    x = x[sample]
    is_gp = isinstance(machine, Gp)
    targets = _standardised(rows, weights)[sample]
    inputs = preprocessor.feature_inputs()
    seen = Seen(
        kernel.points(x), targets, None if len(inputs) > x.shape[1] else np.arange(len(inputs)), inputs
    )
    with under("kernel"):
        started, parameters = free_parameters(kernel, seen, also_given=machine.changes_kernel)

    has_own_scale = _sets_its_own_scale(started, parameters)
    diagonal = float(started.diagonal(started.points(x)).mean())
    amplitude = Level(1.0) if has_own_scale else Level(1 / (diagonal or 1), is_free=True)
    shares = weights[sample] / (1 if is_gp else weights[sample].mean())
    usual_weight = float(shares.mean())  # A row's variance is the noise over its weight.
    noise = Level(_FIRST_NOISE * usual_weight, is_free=True)
    if isinstance(machine, Gp):
        amplitude = amplitude if machine.amplitude is LEARN else Level(machine.amplitude or 1.0)
        noise = noise if machine.noise is LEARN else Level(machine.noise, is_free=machine.optimize)
    likelihood = Likelihood(
        started, parameters, x, targets, shares, resources, amplitude=amplitude, noise=noise
    )
    try:
        found = likelihood.maximised(BRISK if any(one.is_pooled for one in parameters) else CAREFUL, progress)
    except np.linalg.LinAlgError:
        raise InputError("`learn` needs a positive semi-definite Gram matrix, and this one is not") from None

    values = found.values
    factor = found.amplitude
    points = found.kernel.points(x)
    # Only a Gaussian process takes the amplitude. For the others, C and lambda should mean what they do beside rbf.
    size = (float(found.kernel.diagonal(points).mean()) or 1.0) if has_own_scale else 1.0
    variance = _variance(found.kernel, points)
    lift = 1.0 if is_gp else _lift(variance / size)
    if has_own_scale and not is_gp:
        factor = size / lift
        outermost = _outer_factors(started)
        values = [
            value / factor if (one.path, one.key) in outermost else value
            for one, value in zip(parameters, values, strict=True)
        ]
    result = with_values(started, parameters, values)
    learned = [
        structs.replace(entry, on_bound=found.on_bound[at], moved=found.moved[at])
        for at, entry in enumerate(_described(result, parameters, values, seen, preprocessor))
    ]
    # A term that varies less than the mean of all the rows' noise cannot be seen in them.
    unseen = found.noise / usual_weight / len(sample)
    with_more = {one.path[:1] for one in parameters if one.key != "factor"}
    idle = [
        entry.name
        for one, entry in zip(parameters, learned, strict=True)
        if one.key == "factor" and one.path[:1] in with_more
        if (entry.relevance or 0) * variance * found.amplitude < unseen
    ]
    if lift > 1 and not has_own_scale:
        result, factor = lift * result, factor / lift
    if is_gp:
        levels = {"amplitude": (amplitude, found.amplitude, -2), "noise": (noise, found.noise, -1)}
        learned += [
            Learned(name=key, value=value, parameter=key, on_bound=found.on_bound[at], moved=found.moved[at])
            for key, (level, value, at) in levels.items()
            if level.is_free
        ]
    return Learning(
        kernel=result,
        learned=learned,
        idle_terms=idle,
        amplitude=factor,
        noise=found.noise,
        log_likelihood=found.log_likelihood,
        log_likelihood_of_noise=_log_likelihood_of_noise(targets, shares),
        n_parameters=len(parameters) + amplitude.is_free,
        n_rows=len(sample),
        n_outputs=targets.shape[1],
        steps=found.report.iterations,
        is_settled=found.report.status == "converged",
    )


def _log_likelihood_of_noise(targets: Floats, weights: Floats) -> float:
    variance = float(np.mean(weights[:, None] * targets**2)) or 1.0
    return -targets.shape[1] * float(np.sum(np.log(2 * math.pi * variance / weights) + 1)) / 2


def _variance(kernel: Kernel, points: Points) -> float:
    """Of the rows in feature space. A constant adds nothing to it, however large."""
    some = points[np.arange(0, len(points), math.ceil(len(points) / _ROWS_FOR_VARIANCE))]
    with np.errstate(all="ignore"):
        matrix = kernel.evaluate(Pairs(some, some))
    return max(float(matrix.diagonal().mean() - matrix.mean()), 0.0)


def _lift(variance: float) -> float:
    """The power of ten that makes a nearly flat kernel vary enough. A target near a line asks for such a one."""
    is_flat = 1e-9 < variance < _LEAST_VARIANCE  # Below that, only rounding would be lifted.
    return 10.0 ** math.ceil(math.log10(_LEAST_VARIANCE / variance)) if is_flat else 1.0


def _standardised(rows: Dataset, weights: Floats) -> Floats:
    """Centred columns of mean variance 1. Classes become indicators: one for two of them."""
    assert rows.y is not None
    y = rows.y.reshape(len(rows), -1)
    if rows.classes is not None:
        y = y == (np.arange(len(rows.classes)) if len(rows.classes) > 2 else 1)
    centred = y - np.average(y, axis=0, weights=weights)
    return centred / (np.sqrt(np.average(centred**2, axis=0, weights=weights).mean()) or 1.0)


def _outer_factors(kernel: Kernel) -> set[tuple[Path, str]]:
    """The parameters that would scale the whole kernel if they all grew together."""
    terms = (
        [((at,), term) for at, term in enumerate(kernel.parts)] if isinstance(kernel, Sum) else [((), kernel)]
    )
    found = set()
    path: Path
    for path, term in terms:
        while term.name == "product":  # `learn * a * b` is a product whose first term has the factor.
            path, term = (*path, 0), term.parts[0]
        found.add((path, "value" if term.name == "constant" else "factor"))
    return found


def _sets_its_own_scale(kernel: Kernel, parameters: list[Parameter]) -> bool:
    return _outer_factors(kernel) <= {(one.path, one.key) for one in parameters}


def _described(
    kernel: Kernel, parameters: list[Parameter], values: list[float], seen: Seen, preprocessor: Preprocessor
) -> list[Learned]:
    """Named by column where that is enough, and otherwise by term too."""
    terms = _term_names(kernel, [one.path for one in parameters], preprocessor)
    has_one_set = len({(one.path, one.key) for one in parameters if one.places}) == 1
    contributions = _contributions(kernel, parameters, values, seen.points)
    totals: Counter[object] = Counter()
    families = [one.key if one.key == "factor" else (one.path, one.key) for one in parameters]
    for family, weight in zip(families, contributions, strict=True):
        totals[family] += weight or 0  # type: ignore[assignment]
    outermost = _outer_factors(kernel) if isinstance(kernel, Sum) and totals["factor"] else set()
    term_shares = {
        one.path[:1]: (weight or 0) / totals["factor"]
        for one, weight in zip(parameters, contributions, strict=True)
        if (one.path, one.key) in outermost
    }
    found = []
    for one, value, weight, family in zip(parameters, values, contributions, families, strict=True):
        column, unit = (None, 1.0) if one.feature is None else preprocessor.input_of(one.feature)
        if one.key == "factor":
            name = terms[one.path]
        elif one.places and has_one_set and column is not None:
            name = column
        else:
            which = (
                "" if not one.places else f" of {column}" if column is not None else f" {one.places[0] + 1}"
            )
            name = f"{terms[one.path]}: {one.key}{which}" if one.path else f"{one.key}{which}"
        in_units = value * unit ** part_at(kernel, one.path).dimension_of(one.key)
        of_term = 1.0 if one.key == "factor" else term_shares.get(one.path[:1], 1.0)
        relevance = of_term * weight / totals[family] if weight is not None and totals[family] else None
        found.append(Learned(name=name, value=in_units, parameter=one.key, relevance=relevance))
    return found


def _contributions(
    kernel: Kernel, parameters: list[Parameter], values: list[float], points: Points
) -> list[float | None]:
    """What relevance is a share of: a term's variance, or what a scale's features add to the mean distance."""

    @cache
    def distances(path: Path) -> Floats:
        part = part_at(kernel, path)
        assert isinstance(part, StationaryKernel)
        return part.column_distances(part.seen_points(points_at(kernel, path, points)))

    def weight(one: Parameter, value: float) -> float | None:
        part = part_at(kernel, one.path)
        if one.key == "factor" and isinstance(part, Scale):
            return _variance(part, points_at(kernel, one.path, points))
        if not one.is_pooled or not one.places:
            return None
        if isinstance(part, StationaryKernel):
            return float(distances(one.path).take(one.places).sum())
        return (one.start / value) ** 2  # A plugin's kernel may have no distance.

    return list(map(weight, parameters, values))


def _term_names(kernel: Kernel, paths: list[Path], preprocessor: Preprocessor) -> dict[Path, str]:
    """A part's expression without its numbers. Namesakes are numbered."""

    def text(part: Kernel) -> str:
        if isinstance(part, Scale):
            return text(part.kernel)
        own = list(map(text, part.parts))
        if part.columns and not part.parts:
            columns = (
                one if isinstance(one, str) else preprocessor.input_of(one - 1)[0] for one in part.columns
            )
            own = list(dict.fromkeys(columns))[:3]
        return f"{part.name}({', '.join(own)})" if own else part.name

    def term_of(path: Path) -> Path:
        """A factor and the kernel that it scales are one term."""
        return term_of((*path, 0)) if isinstance(part_at(kernel, path), Scale) else path

    names = {term: text(part_at(kernel, term)) for term in sorted(map(term_of, paths))}
    counts = Counter(names.values())
    numbers: Counter[str] = Counter()
    for term, name in names.items():
        numbers[name] += 1
        names[term] = f"{name} {numbers[name]}" if counts[name] > 1 else name
    return {path: names[term_of(path)] for path in paths}

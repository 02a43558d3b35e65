"""Runs a permutation test with each kernel and on each column, and combines them into one answer."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from kernelcli.analyses.permutation import calibration
from kernelcli.analyses.permutation.columns import Target, column_features
from kernelcli.analyses.permutation.forms import ExactForms, FactoredForms, Forms, approximate_features
from kernelcli.analyses.permutation.inputs import Variable
from kernelcli.analyses.permutation.shuffling import Shuffler, Units
from kernelcli.experiment.preparation import Prepared
from kernelcli.kernels import Kernel
from kernelcli.matrices.low_rank import Approximation, Nystrom
from kernelcli.matrices.tiles import slices
from kernelcli.solvers.budget import Progress
from kernelcli.system.arrays import Floats
from kernelcli.system.errors import InputError, warn
from kernelcli.system.resources import Resources
from kernelcli.system.wording import counted

# Turns the quadratic forms of some matrices into statistics, given those matrices and the permuted vectors.
Statistic = Callable[[Floats, Forms, Floats], Floats]

# Beyond this many rows and this many multiply-adds for each permutation, the default kernels are approximated, so
# that the time grows only in proportion to the rows.
_EXACT_UP_TO_ROWS = 1000
_EXACT_UP_TO_WORK = 100_000_000
_DEFAULT_RANK = 300
_COLUMNS_AT_ONCE = 32
_MOST_VECTOR_BYTES = 400_000_000  # Larger batches of permutations are no faster.
_MOST_SUMS = 4000  # About the most numbers that a product holds for each vector, beside the vector itself.


class Options(Struct, frozen=True):
    permutations: int
    alpha: float
    block_rows: int | None  # None leaves the choice to the data.


class ColumnTest(Struct, frozen=True):
    """The test of one input column alone. Its p-value is adjusted for the number of columns."""

    column: str
    statistic: float
    p_value: float
    index: int  # Among the inputs, which any target follows.


class Outcome(Struct, frozen=True, kw_only=True):
    """What both tests find. An array of statistics holds the observed one, and then those of the permutations."""

    variable: Variable
    prepared: Prepared
    options: Options
    units: Units
    n_mixed_units: int
    approximation: Approximation | None
    kernel: Kernel  # Of the kernels that were tried, the one with the most evidence.
    n_kernels: int
    kernel_statistics: Floats
    kernel_p_value: float  # It is adjusted for the number of kernels.
    columns: list[ColumnTest]  # The one with the most evidence comes first.
    top_column_statistics: Floats | None
    target: Target | None
    p_value: float

    def target_of(self, column: ColumnTest) -> Target | None:
        """Return the target if this is its test."""
        return self.target if column.index == len(self.columns) - 1 else None

    @property
    def is_significant(self) -> bool:
        return self.p_value < self.options.alpha

    @property
    def counts_columns(self) -> bool:
        """Whether the columns' tests count towards the p-value. With a named kernel, only its own test does."""
        return self.variable.has_default_kernel and bool(self.columns)

    @property
    def significant_columns(self) -> list[ColumnTest]:
        return [one for one in self.columns if one.p_value < self.options.alpha]


def run_test(
    variable: Variable,
    prepared: Prepared,
    shuffler: Shuffler,
    units: Units,
    statistic: Statistic,
    options: Options,
    resources: Resources,
    progress: Progress,
    target: Target | None = None,
) -> tuple[Outcome, Forms]:
    """Test the rows against the shuffler's values. Return the outcome, and the matrix of its kernel."""
    seed, n_rows = variable.config.seed, len(prepared.dataset)
    approximation = variable.config.approximation
    kernels = variable.kernels(prepared)
    work = len(kernels) * shuffler.values.size * n_rows
    is_large = n_rows > _EXACT_UP_TO_ROWS and work > _EXACT_UP_TO_WORK
    if approximation is None and variable.has_default_kernel and is_large:
        approximation = Nystrom(rank=_DEFAULT_RANK)

    def matrix_of(kernel: Kernel) -> Forms:
        if approximation is None:
            return ExactForms(kernel, prepared.x, resources)
        features = approximate_features(approximation, kernel, prepared.source(seed), resources)
        return FactoredForms([features], n_rows, resources)

    matrices = list(map(matrix_of, kernels))
    refuse_constant(matrices[0], variable.data.name, prepared)
    maps, names = column_features(prepared, seed, resources), prepared.dataset.layout.columns
    if target is not None:
        maps, names = [*maps, target.features()], [*names, target.name]
    for span in slices(len(maps), _COLUMNS_AT_ONCE):
        matrices.append(FactoredForms(maps[span], n_rows, resources, normalised=True))
    statistics = _permuted(matrices, shuffler, statistic, options.permutations, seed, resources, progress)

    scores = calibration.evidence(statistics)
    of_kernels, of_columns = scores[: len(kernels)], scores[len(kernels) :]
    best = int(of_kernels[:, 0].argmax())
    columns = _ranked_columns(names, statistics[len(kernels) :, 0], of_columns)
    families = [of_kernels, of_columns] if variable.has_default_kernel and columns else [of_kernels]
    outcome = Outcome(
        variable=variable,
        prepared=prepared,
        options=options,
        units=units,
        n_mixed_units=shuffler.n_mixed,
        approximation=approximation,
        kernel=kernels[best],
        n_kernels=len(kernels),
        kernel_statistics=statistics[best].copy(),
        kernel_p_value=float(calibration.adjusted_p_values(of_kernels)[best]),
        columns=columns,
        top_column_statistics=statistics[len(kernels) + columns[0].index].copy() if columns else None,
        target=target,
        p_value=calibration.combined_p_value(families),
    )
    _warn_if_powerless(outcome)
    return outcome, matrices[best]


def refuse_constant(matrix: Forms, origin: str, prepared: Prepared) -> None:
    """Refuse a variable whose rows are all alike to its kernel."""
    if matrix.is_constant:
        columns = prepared.dataset.layout.columns
        subject = f"{columns[0]!r} is constant" if len(columns) == 1 else "the columns are constant"
        raise InputError(
            f"{origin}: {subject}: every row is the same to the kernel, so there is nothing to test"
        )


def _permuted(
    matrices: list[Forms],
    shuffler: Shuffler,
    statistic: Statistic,
    permutations: int,
    seed: int,
    resources: Resources,
    progress: Progress,
) -> Floats:
    """Return the statistics of every matrix, taking as many permutations at once as memory allows."""
    n_vectors, n_rows = shuffler.values.shape
    room = min(resources.memory // 2, _MOST_VECTOR_BYTES)
    batches = slices(permutations + 1, max(1, room // (8 * n_vectors * (n_rows + _MOST_SUMS))))
    # The landmarks of an approximation are drawn with the seed itself, and must be independent of the permutations.
    random = np.random.default_rng([seed, 1])
    done = 0.0

    def advance(share: float) -> None:
        nonlocal done
        done += share / (len(batches) * len(matrices))
        progress(min(done, 1.0))

    found = []
    buffer = np.empty((batches[0].stop, n_vectors, n_rows))
    for batch in batches:
        values = buffer[: batch.stop - batch.start]
        for number, permuted in enumerate(values, batch.start):
            permuted[:] = shuffler.draw(random) if number else shuffler.values
        values -= values.mean(axis=2, keepdims=True)
        vectors = values.reshape(-1, n_rows)
        found.append(np.vstack([statistic(one.forms(vectors, advance), one, values) for one in matrices]))
    return np.hstack(found)


def _ranked_columns(names: list[str], statistics: Floats, scores: Floats) -> list[ColumnTest]:
    if not names:
        return []
    p_values = calibration.adjusted_p_values(scores)
    order = np.lexsort((-statistics, p_values)).tolist()
    return [ColumnTest(names[at], float(statistics[at]), float(p_values[at]), at) for at in order]


def _warn_if_powerless(outcome: Outcome) -> None:
    """Warn if no data could give a significant result, since so many permutations tie for the largest statistic."""
    statistics, alpha = outcome.kernel_statistics, outcome.options.alpha
    if outcome.is_significant:
        return
    if 1 / len(statistics) >= alpha:
        permutations = counted(outcome.options.permutations, "permutation")
        warn(f"with {permutations}, p cannot be below {alpha:g}; raise --permutations")
    elif calibration.p_value(np.append(statistics.max(), statistics)) >= alpha + 1 / len(statistics):
        units = counted(outcome.units.count, outcome.units.kind.removesuffix("s"))
        warn(f"{units} can be arranged in too few ways for p to be below {alpha:g}, so this test says little")

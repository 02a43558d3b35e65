"""The analysis behind `mmd`: a test of whether two samples differ (Gretton and others, 2012)."""

import os

import numpy as np
from msgspec import Struct, structs

from kernelcli.analyses.permutation.columns import Target
from kernelcli.analyses.permutation.copies import groups_of_copies
from kernelcli.analyses.permutation.forms import Forms
from kernelcli.analyses.permutation.inputs import for_testing, read_rows, read_variable, time_order
from kernelcli.analyses.permutation.shuffling import Shuffler, Units, units_of
from kernelcli.analyses.permutation.study import Options, Outcome, run_test
from kernelcli.config import KernelConfig
from kernelcli.datasets.cells import IDENTIFIER, Field, FieldIndex, Raw, RawMatrix, Table
from kernelcli.datasets.columns.features import has_id_name, is_unused
from kernelcli.datasets.columns.levels import fit_levels
from kernelcli.datasets.columns.numbers import NumberReader
from kernelcli.datasets.columns.roles import names_labels
from kernelcli.datasets.columns.times import calendar_columns
from kernelcli.datasets.pooling import pooled, pooled_target
from kernelcli.datasets.spec import DataSpec
from kernelcli.solvers.budget import Progress
from kernelcli.system.arrays import Bools, Floats, Ints
from kernelcli.system.errors import InputError, SettingError, warn
from kernelcli.system.resources import Resources
from kernelcli.system.wording import counted, listed, quoted

# The smaller sample of rows in time order is cut into this many blocks. Longer blocks keep more of the rows'
# dependence, and fewer blocks than this would leave the test little power.
_BLOCKS = 10
_LEAST_COUNTED_ROWS = 20
_MOST_ID_LEVELS = 50  # A column such as `store_id` with no more values than this is a category.
_MOST_NUMERIC_CLASSES = 10
_MOST_UNLABELLED_SHARE = 0.05


class TwoSampleTest(Struct, frozen=True):
    """The outcome of `mmd`. Each array has an entry for each row that was tested."""

    outcome: Outcome
    names: list[str]
    by: str | None  # The column whose two values are the names, if one file was split.
    in_first: Bools
    row_numbers: Ints  # As each row's own source numbers it.
    witness: Floats  # A row's mean kernel value with the first sample, less that with the second.

    @property
    def statistic(self) -> float:
        return float(self.outcome.kernel_statistics[0])

    @property
    def titles(self) -> list[str]:
        """The samples' names for a sentence, in which a bare value such as 0 would not be understood."""
        return [name if self.by is None else f"{self.by}={name}" for name in self.names]

    @property
    def sizes(self) -> list[int]:
        return [int(self.in_first.sum()), int((~self.in_first).sum())]


class _Samples(Struct, frozen=True):
    """The cells of both samples, with each row's sample: 0, 1, or -1 for neither."""

    raw: Raw
    spec: DataSpec
    codes: Ints
    names: list[str]
    title: str
    by: str | None = None
    target: Field | None = None


def two_sample_test(
    config: KernelConfig, by: str | None, options: Options, resources: Resources, progress: Progress
) -> TwoSampleTest:
    """Compare the config's training rows with its test rows, or the two parts into which the column `by` splits it."""
    test_labels = config.dataset.test_labels
    config = for_testing(config)
    samples = _two_sources(config, test_labels) if by is None else _split_by(config, by)
    _check_sizes(samples, samples.codes, "row")
    raw, spec = samples.raw, samples.spec
    time_column, times = time_order(raw, spec, samples.codes)
    if isinstance(raw, Table):
        _set_bookkeeping_aside(raw, spec, samples.codes, time_column)
    variable = read_variable(config, structs.replace(spec, target="none", labels=None, y=None), raw)
    variable = structs.replace(variable, data=structs.replace(variable.data, name=samples.title))

    rows = variable.data.train
    numbers = np.array([raw.place.number(index) for index in range(raw.n_rows)])
    indices = np.searchsorted(numbers, rows.row_numbers) if raw.place.blank_lines else rows.row_numbers - 1
    if (samples.codes[indices] < 0).any():
        kept = np.flatnonzero(samples.codes[indices] >= 0)
        rows, indices = rows.take(kept).with_own_objects(), indices[kept]
    codes = samples.codes[indices]
    _check_sizes(samples, codes, "usable row")
    block_rows = options.block_rows or (max(1, np.bincount(codes).min() // _BLOCKS) if time_column else 1)
    groups = rows.groups
    if groups is None and options.block_rows is None and block_rows == 1:
        groups = groups_of_copies(rows.x, codes[:, None])
    units = units_of(groups, codes, int(block_rows), None if times is None else times[indices], time_column)
    _check_units(samples, codes, units)

    in_first = codes == 0
    shuffler = Shuffler(units, in_first[None].astype(np.float64), within=True)
    prepared = variable.prepared(rows, resources)
    target = _target(samples, indices)
    outcome, matrix = run_test(
        variable, prepared, shuffler, units, _unbiased_mmd, options, resources, progress, target
    )
    witness = matrix.times(np.where(in_first, 1 / in_first.sum(), -1 / (~in_first).sum()))
    return TwoSampleTest(outcome, samples.names, samples.by, in_first, numbers[indices], witness)


def _unbiased_mmd(forms: Floats, matrix: Forms, values: Floats) -> Floats:
    """Return the unbiased MMD², from the quadratic forms of the first sample's centred indicator.

    Centring K leaves the statistic as it is. The sum of the centred K within either sample is then that quadratic
    form, and its sum between the samples is the form's negative.
    """
    indicators = values[:, 0]
    n_rows = indicators.shape[1]
    # A centred indicator's smallest value is minus the first sample's share of the rows.
    m = np.round(-indicators.min(axis=1) * n_rows)
    n = n_rows - m
    trace = matrix.diagonals.sum(axis=1, keepdims=True)
    first_trace = matrix.diagonals @ indicators.T + trace * m / n_rows
    within = (forms - first_trace) / (m * (m - 1)) + (forms - trace + first_trace) / (n * (n - 1))
    return within + 2 * forms / (m * n)


def _two_sources(config: KernelConfig, test_labels: str | None) -> _Samples:
    spec = config.dataset
    if spec.test is None:
        raise InputError("there is only one sample; give a second file, or split this one with --by COLUMN")
    if config.kernel.row_form != "vectors":
        raise SettingError("kernel", "a precomputed matrix must hold both samples; split its rows with --by")
    reading = structs.replace(spec, names=None)
    first = read_rows(reading, config.seed, "vectors")
    base = first.index_base if isinstance(first, RawMatrix) else spec.index_base
    reading = structs.replace(reading, train=spec.test, x=None, y=None, labels=None, index_base=base)
    second = read_rows(reading, config.seed + 1, "vectors")
    origins = [first.place.origin, second.place.origin]
    names = [os.path.basename(origin) for origin in origins]
    if names[0] == names[1]:
        names = origins if origins[0] != origins[1] else [f"{names[0]} (1)", f"{names[0]} (2)"]
    raw, pooled_spec = pooled(first, second, spec)
    target = pooled_target(first, second, structs.replace(spec, test_labels=test_labels), raw.place)
    codes = np.repeat([0, 1], [first.n_rows, second.n_rows])
    return _Samples(raw, pooled_spec, codes, names, " and ".join(names), target=target)


def _split_by(config: KernelConfig, by: str) -> _Samples:
    spec = config.dataset
    raw = read_rows(spec, config.seed, config.kernel.row_form)
    origin = raw.place.origin
    ignore = list(spec.ignore)
    field: Field
    if raw.labels and names_labels(by, raw.labels):
        field = raw.labels
    else:
        try:
            table = raw if isinstance(raw, Table) else raw.as_table_for("by", spec.names, "; use --by label")
            field = FieldIndex(table.fields).require("by", by)
        except SettingError as error:
            raise InputError(f"--by: {error.problem}") from None
        ignore.append(field.key)
    if spec.target is not None and not spec.wants_no_target and isinstance(raw, Table) and not raw.labels:
        ignore.append(FieldIndex(raw.fields).require("target", spec.target).key)
    levels, codes = fit_levels(field, spec.merge_labels, spec.missing_values)
    if len(levels) != 2:
        advice = "; to test whether the rows depend on it, use `kernelcli hsic --target`" * (len(levels) > 2)
        found = f"{counted(len(levels), 'value')} ({listed(levels)})"
        raise InputError(
            f"--by: {field.title} of {origin} has {found}, and two samples need exactly 2{advice}"
        )
    if n_absent := int((codes < 0).sum()):
        warn(f"{origin}: dropped {counted(n_absent, 'row')} with no value in {field.title}", file=origin)
    title = f"{os.path.basename(origin)} by {field.name}"
    return _Samples(raw, structs.replace(spec, ignore=ignore), codes, levels, title, field.name)


def _target(samples: _Samples, indices: Ints) -> Target | None:
    """Read the target of the rows at these indices, unless one sample has only placeholders for it."""
    field, spec = samples.target, samples.spec
    if field is None:
        return None
    values, words = NumberReader([field], spec, spec.missing_values).read(field)
    levels = None
    if words or len(np.unique(values)) <= _MOST_NUMERIC_CLASSES:
        levels, codes = fit_levels(field, spec.merge_labels, spec.missing_values)
        values = np.where(codes < 0, np.nan, codes)
    values = values[indices]
    parts = [values[samples.codes[indices] == code] for code in (0, 1)]
    for name, own, other in zip(samples.names, parts, parts[::-1], strict=True):
        if np.isnan(own).mean() > _MOST_UNLABELLED_SHARE:
            problem = f"{counted(int(np.isnan(own).sum()), 'row')} of {name} without it"
        elif (own == own[0]).all() and own[0] not in other and len(np.unique(other)) > 1:
            problem = f"only a placeholder in {name}"
        else:
            continue
        warn(f"the target {quoted(field.name)} is not compared, because of {problem}")
        return None
    return Target(field.name, values, levels)


def _check_sizes(samples: _Samples, codes: Ints, noun: str) -> None:
    for code, name in enumerate(samples.names):
        if (size := int((codes == code).sum())) < 2:
            raise InputError(
                f"the sample {quoted(name)} has {counted(size, noun)}, and the test needs 2 or more"
            )


def _check_units(samples: _Samples, codes: Ints, units: Units) -> None:
    """Refuse a sample that is a single group or block, unless that is shared with the other sample."""
    first, second = (set(units.codes[codes == code].tolist()) for code in (0, 1))
    for name, own in zip(samples.names, (first, second), strict=True):
        if len(own) < 2 and not own <= first & second:
            noun = units.kind.removesuffix("s")
            raise InputError(f"the sample {quoted(name)} is a single {noun}, and the test needs 2 or more")


def _set_bookkeeping_aside(table: Table, spec: DataSpec, codes: Ints, time_column: str | None) -> None:
    """Leave out the columns that only say when or in what order the rows were recorded, and so always differ."""
    calendar = calendar_columns(table, spec)
    for field in table.fields:
        if is_unused(field, table, is_kept=False):
            continue
        if field.key == time_column or (field in calendar and _are_apart(calendar[field], codes)):
            field.aside = "the time of each row"
        elif table.n_rows > _LEAST_COUNTED_ROWS and _numbers_rows(field, codes):
            field.aside = "a row number"
        elif has_id_name(field) and len(set(field.texts())) > _MOST_ID_LEVELS:
            field.aside = f"{IDENTIFIER} that repeats (if its rows are alike, name it with --group)"


def _numbers_rows(field: Field, codes: Ints) -> bool:
    """Return whether a column counts the rows, or holds serial numbers with gaps that go on in the other sample."""
    if isinstance(field.cells, list) and not all(cell.strip().isdecimal() for cell in field.cells):
        return False
    values = np.asarray(field.cells, np.float64)
    if not np.isfinite(values).all() or (values % 1).any():
        return False
    distinct = len(np.unique(values)) / len(values)
    if np.mean(np.diff(values) == 1) > 0.9:
        return distinct >= 0.4
    earlier, later = sorted((values[codes == code] for code in (0, 1)), key=np.min)
    return distinct > 0.9 and bool((np.diff(np.concatenate([earlier, later])) >= 0).all())


def _are_apart(times: Floats, codes: Ints) -> bool:
    """Return whether nearly all of one sample is earlier than nearly all of the other."""
    known = [times[(codes == code) & np.isfinite(times)] for code in (0, 1)]
    if not all(map(len, known)):
        return False
    earlier, later = sorted(np.quantile(one, [0.1, 0.9]).tolist() for one in known)
    return earlier[1] <= later[0] and earlier != later

"""The analysis behind `hsic`: a test of whether two variables are dependent (Gretton and others, 2005)."""

import numpy as np
from msgspec import Struct, structs

from kernelcli.analyses.permutation.copies import groups_of_copies
from kernelcli.analyses.permutation.forms import ExactForms, FactoredForms, Forms, approximate_features
from kernelcli.analyses.permutation.inputs import Variable, for_testing, read_rows, read_variable, time_order
from kernelcli.analyses.permutation.shuffling import Shuffler, units_of
from kernelcli.analyses.permutation.study import Options, Outcome, refuse_constant, run_test
from kernelcli.config import KernelConfig
from kernelcli.datasets import Dataset
from kernelcli.datasets.cells import Field, FieldIndex, Raw, Table
from kernelcli.datasets.columns.raw_columns import find_fields
from kernelcli.datasets.columns.roles import names_labels
from kernelcli.datasets.dataset import Feature, Layout
from kernelcli.datasets.parsing import parse_number
from kernelcli.datasets.spec import DataSpec
from kernelcli.experiment.preparation import Prepared
from kernelcli.kernels import Kernel, Rbf
from kernelcli.matrices.low_rank import Nystrom
from kernelcli.solvers.budget import Progress
from kernelcli.system.arrays import Floats
from kernelcli.system.errors import InputError, SettingError
from kernelcli.system.resources import Resources
from kernelcli.system.wording import counted, quoted

# Rows in time order are cut into this many blocks, for the reasons that `mmd` has.
_BLOCKS = 20
# A permutation costs one product for each principal component of y's kernel, so only the leading ones are kept.
_Y_RANK = 300
_MOST_COMPONENTS = 32
_LEAST_VARIANCE_SHARE = 1e-3
# On the codes of classes, this is exactly 1 within a class and 0 between classes.
_SAME_CLASS = Rbf(gamma=1000.0)


class IndependenceTest(Struct, frozen=True):
    """The outcome of `hsic`, in which the kernel is that of x."""

    outcome: Outcome
    y_columns: list[str]
    y_kernel: Kernel | None  # None for classes, whose kernel is 1 within a class.
    statistic: float
    cka: float


class Sides(Struct, frozen=True):
    """The columns that the user named for each variable, and any kernel for y."""

    x: list[str] | None
    y: list[str] | None
    y_kernel: Kernel | None
    # Whether y, unless it holds classes or objects, takes the kernel that was named for x.
    shares_kernel: bool


def independence_test(
    config: KernelConfig, sides: Sides, options: Options, resources: Resources, progress: Progress
) -> IndependenceTest:
    """Test the columns of x against those of y. By default y is the target, and x is every other column."""
    config = for_testing(config)
    spec = config.dataset
    raw = read_rows(spec, config.seed, config.kernel.row_form)
    if raw.n_rows < 3:
        raise InputError(
            f"{raw.place.origin}: has {counted(raw.n_rows, 'row')}, and the test needs 3 or more"
        )
    time_column, times = time_order(raw, spec, np.zeros(raw.n_rows, np.int64))
    x, y = _read_sides(config, raw, sides)
    shared, at_x, at_y = np.intersect1d(
        x.data.train.row_numbers, y.data.train.row_numbers, return_indices=True
    )
    if len(shared) < 3:
        raise InputError(
            f"{raw.place.origin}: has {counted(len(shared), 'usable row')}, and the test needs 3 or more"
        )
    rows = x.data.train if len(shared) == len(x.data.train) else x.data.train.take(at_x).with_own_objects()
    of_x, of_y = (
        x.prepared(rows, resources),
        y.prepared(y.data.train.take(at_y).with_own_objects(), resources),
    )
    components = _components(of_y, x.data.name, config.seed, resources)

    if times is not None:
        times = times[np.searchsorted([raw.place.number(index) for index in range(raw.n_rows)], shared)]
    block_rows = options.block_rows or (max(1, len(rows) // _BLOCKS) if time_column else 1)
    groups = rows.groups
    if groups is None and options.block_rows is None and block_rows == 1:
        groups = groups_of_copies(rows.x, of_y.dataset.x)
    units = units_of(groups, np.zeros(len(rows), np.int64), block_rows, times, time_column)
    shuffler = Shuffler(units, components, within=False)
    outcome, matrix = run_test(x, of_x, shuffler, units, _hsic, options, resources, progress)
    if isinstance(matrix, ExactForms):
        statistic, cka = matrix.hsic(ExactForms(of_y.kernel, of_y.x, resources))
    else:
        statistic = outcome.kernel_statistics[0]
        cka = statistic / matrix.norms[0] / np.linalg.norm(components.var(axis=1))
    y_kernel = None if of_y.kernel == _SAME_CLASS else of_y.kernel
    return IndependenceTest(outcome, of_y.dataset.layout.columns, y_kernel, float(statistic), float(cka))


def _hsic(forms: Floats, matrix: Forms, values: Floats) -> Floats:
    """Return tr(KHLH)/n², which is the sum of the quadratic forms of L's principal components, over n²."""
    n_permutations, n_components, n_rows = values.shape
    return forms.reshape(-1, n_permutations, n_components).sum(axis=2) / n_rows**2


def _components(y: Prepared, origin: str, seed: int, resources: Resources) -> Floats:
    features = approximate_features(Nystrom(rank=_Y_RANK), y.kernel, y.source(seed), resources)
    matrix = FactoredForms([features], len(y.dataset), resources)
    refuse_constant(matrix, origin, y)
    return matrix.principal_components(_MOST_COMPONENTS, _LEAST_VARIANCE_SHARE)


def _read_sides(config: KernelConfig, raw: Raw, sides: Sides) -> tuple[Variable, Variable]:
    spec = config.dataset
    if sides.x is None and sides.y is None:
        return _with_target(read_variable(config, spec, raw, "suggest"), config, sides)
    try:
        table = raw if isinstance(raw, Table) else raw.as_table_for("x", spec.names)
    except SettingError as error:
        raise InputError(f"{'--x' if sides.x else '--y'}: {error.problem}") from None
    table.labels = raw.labels
    x_fields, y_fields = (_named(table, flag, names) for flag, names in (("--x", sides.x), ("--y", sides.y)))
    index = FieldIndex(table.fields)
    has_own_labels = (
        spec.labels or spec.y or (table.labels and names_labels(spec.target or "y", table.labels))
    )
    if not y_fields and not has_own_labels:
        if spec.target is None or spec.wants_no_target:
            raise InputError("--x: needs the other variable too; name its columns with --y or --target")
        y_fields = [index.require("target", spec.target)]
    if both := [field for field in x_fields if field in y_fields]:
        raise InputError(
            f"--x: {both[0].title} is also in the other variable, which it would trivially depend on"
        )
    if sides.y is None:
        return _with_target(
            read_variable(config, _only(spec, table, x_fields, y_fields), table, "suggest"), config, sides
        )
    spec = structs.replace(spec, target="none", labels=None, y=None)
    others = structs.replace(spec, ignore=[*spec.ignore, *(field.key for field in y_fields)])
    x = read_variable(config, _only(spec, table, x_fields) if x_fields else others, table)
    spec = structs.replace(_only(spec, table, y_fields), group=None, weight=None)
    return x, _y_variable(read_variable(_y_config(config, sides.y_kernel), spec, table), x, sides)


def _named(table: Table, flag: str, names: list[str] | None) -> list[Field]:
    index = FieldIndex(table.fields)
    return [field for name in names or [] for field in find_fields(index, name, flag)]


def _only(spec: DataSpec, table: Table, inputs: list[Field], target: list[Field] | None = None) -> DataSpec:
    """Return settings that read only the target and these inputs, even if they look like identifiers."""
    ignore = [field.key for field in table.fields if field not in (*inputs, *(target or []))]
    return structs.replace(spec, ignore=ignore, keep=[field.key for field in inputs])


def _y_config(config: KernelConfig, kernel: Kernel | None) -> KernelConfig:
    """Return a config with only this kernel, or with none."""
    own = KernelConfig.from_tree({"seed": config.seed})
    return own if kernel is None else structs.replace(own, kernel=kernel, _left_out=frozenset())


def _with_target(x: Variable, config: KernelConfig, sides: Sides) -> tuple[Variable, Variable]:
    """Return x, and its target as a variable of one column."""
    rows = x.data.train
    if rows.y is None:
        raise InputError(
            f"{x.data.name}: has no target to test against; name one with --target, or columns with --y"
        )
    values, classes = rows.y.astype(np.float64), rows.classes
    # Numbers that seldom repeat are too few for their reader to tell, but they cannot serve as classes.
    if classes and 2 * len(classes) > len(rows) and None not in (numbers := list(map(parse_number, classes))):
        values, classes = np.array(numbers, np.float64)[rows.y.astype(np.int64)], None
    name = rows.layout.target or "y"
    if classes and len(classes) == len(rows):
        problem = f"the target {quoted(name)} has another value in every row, so it holds no classes"
        raise InputError(f"{x.data.name}: {problem}; if it is text, name it with --y")
    feature = Feature(name, 0, "category" if classes else "number", classes or [])
    layout = Layout(format=rows.layout.format, n_inputs=1, features=[feature], file_columns=[name])
    target = Dataset(
        x=values[:, None], layout=layout, row_numbers=rows.row_numbers, levels={0: classes} if classes else {}
    )
    y_config = structs.replace(_y_config(config, sides.y_kernel), dataset=DataSpec(scale="none"))
    y = Variable(y_config, structs.replace(x.data, train=target), sides.y_kernel is None)
    return x, _y_variable(y, x, sides)


def _y_variable(y: Variable, x: Variable, sides: Sides) -> Variable:
    """Give y the kernel for classes if it is one category, or else any kernel that it shares with x."""
    if sides.y_kernel is not None:
        return y
    rows = y.data.train
    layout = rows.layout
    if [feature.kind for feature in layout.features] == ["category"]:
        layout = structs.replace(layout, features=[Feature(layout.columns[0], 0)], incomplete_inputs=[])
        codes = Dataset(x=np.nan_to_num(rows.x, nan=-1), layout=layout, row_numbers=rows.row_numbers)
        config = structs.replace(y.config, kernel=_SAME_CLASS, dataset=DataSpec(scale="none"))
        return Variable(config, structs.replace(y.data, train=codes), False)
    kernel = x.config.kernel
    if not (sides.shares_kernel and _suits_any_numbers(kernel)) or layout.objects:
        return y
    spec = structs.replace(y.config.dataset, scale=x.config.dataset.scale)
    return Variable(structs.replace(y.config, kernel=kernel, dataset=spec), y.data, False)


def _suits_any_numbers(kernel: Kernel) -> bool:
    """Return whether the kernel is valid, and is tied to no column: it names none, and has no value for each."""
    is_tied = any(
        part.request
        or (not part.parts and any(isinstance(value, tuple) for value in structs.astuple(part)))
        or part.columns
        for part in kernel.walk()
    )
    return kernel.row_form == "vectors" and kernel.psd is not False and not is_tied

"""Reads the rows of a test, and chooses the kernels that it tries."""

from msgspec import Struct, structs

from kernelcli.config import Choice, KernelConfig
from kernelcli.datasets import Data, Dataset, Task
from kernelcli.datasets.cells import FieldIndex, Raw, Table
from kernelcli.datasets.columns.times import are_in_order, calendar_columns, read_times
from kernelcli.datasets.loading import read_cells
from kernelcli.datasets.spec import DataSpec
from kernelcli.experiment.defaults import DataChooser
from kernelcli.experiment.preparation import Prepared, preprocess
from kernelcli.kernels import Kernel, Rbf
from kernelcli.kernels.algebra import Sum
from kernelcli.system.arrays import Floats, Ints, RowForm, is_sparse
from kernelcli.system.errors import SettingError, warn
from kernelcli.system.resources import Resources

# The length scales that the default test tries, as multiples of the median distance between rows.
WIDTHS = (1.0, 0.25, 0.5, 2.0)


class Variable(Struct, frozen=True):
    """Rows with the kernel that compares them. `config` has its defaults chosen."""

    config: KernelConfig
    data: Data
    has_default_kernel: bool

    def prepared(self, rows: Dataset, resources: Resources) -> Prepared:
        """Preprocess these rows of the data. The default kernel's rbf gets the median distance as its length scale."""
        config = self.config
        if self.has_default_kernel:
            config = config.with_kernel(_with_gamma(config.kernel, "median"))
        return preprocess(config, structs.replace(rows, weights=None), resources)

    def kernels(self, prepared: Prepared) -> list[Kernel]:
        """Return the resolved kernels to try: the one that was named, or else the default at several widths."""
        rbf = next((part for part in prepared.kernel.walk() if isinstance(part, Rbf)), None)
        if not self.has_default_kernel or rbf is None:
            return [prepared.kernel]
        return [_with_gamma(prepared.kernel, rbf.rate / width**2) for width in WIDTHS]


def _with_gamma(kernel: Kernel, gamma: float | str) -> Kernel:
    """Return a default kernel with this gamma in its rbf, which is the whole kernel or one term of a sum."""
    if isinstance(kernel, Sum):
        return structs.replace(kernel, terms=tuple(_with_gamma(term, gamma) for term in kernel.terms))
    return structs.replace(kernel, gamma=gamma) if isinstance(kernel, Rbf) else kernel


def for_testing(config: KernelConfig) -> KernelConfig:
    """Return the config without the keys that only training uses, so that a test reads all the rows alike."""
    config.refuse_kernel_search()
    if config.kernel.learns:
        problem = "a kernel that is learned from the rows would make their p-value too small"
        raise SettingError("kernel", f"{problem}; give numbers in place of `learn`, or leave the kernel out")
    spec = config.data_spec
    if spec.weight is not None:
        warn("dataset.weight is not used: the test counts every row once")
    unused = dict.fromkeys(
        ("test_size", "split", "test_labels", "target_transform", "positive", "anomaly", "hash")
    )
    return structs.replace(config, dataset=structs.replace(spec, **unused), cv=None)


def read_rows(spec: DataSpec, seed: int, row_form: RowForm) -> Raw:
    """Read the cells of one source, with a warning if the file itself declares row weights."""
    raw = read_cells(spec, seed, row_form)
    if isinstance(raw, Table) and raw.weights is not None and spec.weight is None:
        origin = raw.place.origin
        warn(f"{origin}: its row weights are not used: the test counts every row once", file=origin)
    return raw


def read_variable(config: KernelConfig, spec: DataSpec, raw: Raw, task: Task = "unlabelled") -> Variable:
    """Type the columns of `raw` as `spec` says, and choose the defaults that the config leaves out."""
    is_default = config.leaves_out("kernel")
    config = structs.replace(config, dataset=structs.replace(spec, test=None, order=None))
    chooser = DataChooser(config, task, raw=raw)
    layout = chooser.data.layout
    n_numbers = layout.n_inputs - len(chooser.data.train.levels) - len(layout.objects)
    is_dense = not is_sparse(chooser.data.train.x) and layout.format != "libsvm"
    if is_default and spec.scale == "auto" and is_dense and n_numbers > 0 and layout.n_inputs > 1:
        # A model may do well to favour the columns that vary most, but a test must notice a change in any of them.
        config = config.with_choices([Choice("dataset.scale", "standard")])
    return Variable(chooser.with_data_defaults(config), chooser.data, is_default)


def time_order(raw: Raw, spec: DataSpec, sample: Ints) -> tuple[str | None, Floats | None]:
    """Return the name of a column that each sample's rows are in order of, if any, and the times of `dataset.order`.

    `sample` holds the sample of each row.
    """
    if spec.order is not None:
        name = (
            FieldIndex(raw.fields).require("order", spec.order).key if isinstance(raw, Table) else spec.order
        )
        return name, read_times(raw, spec)
    for field, times in (calendar_columns(raw, spec) if isinstance(raw, Table) else {}).items():
        if all(are_in_order(times[sample == code]) for code in range(int(sample.max()) + 1)):
            return field.key, None
    return None, None

"""A kernel's explicit features on some data, the check against its Gram matrix, and what they would cost."""

import numpy as np
from msgspec import Struct, structs

from kernelcli.arrays import Floats, Matrix
from kernelcli.config import Choice, Config
from kernelcli.datasets import Dataset
from kernelcli.errors import InputError, warn
from kernelcli.experiment.defaults import load_data
from kernelcli.experiment.leading_terms import Term, leading_terms
from kernelcli.experiment.preparation import prepare_for_analysis
from kernelcli.gram.diagnostics import exact_block
from kernelcli.kernels import Kernel
from kernelcli.kernels.features import FeatureMap, NoFeatureMapError
from kernelcli.kernels.rows import TrainingRows
from kernelcli.resources import Resources
from kernelcli.schema import under

DEFAULT_ORDER = 4
_MOST_BUILT = 100_000
_CHECKED_ROWS = 200
_NYSTROM_RANK = 1000
_LEADING_TERMS = 100
_BYTES_TO_BUILD = 24  # For each value of Φ: three arrays of float64.


class Cost(Struct, frozen=True):
    """Memory in float64, and the multiply-adds that it takes to fill."""

    method: str
    columns: int
    bytes: int
    work: int


class FeatureStudy(Struct, frozen=True, kw_only=True):
    kernel: Kernel
    n_rows: int
    n_columns: int
    dimension: int | None = None
    order: int | None = None  # Where an infinite series was cut.
    costs: list[Cost]
    data_name: str | None = None
    rows: Dataset | None = None
    names: list[str] | None = None
    matrix: Floats | None = None
    max_error: float | None = None
    checked_rows: int = 0
    terms: list[Term] = []
    choices: list[Choice] = []


def count_features(config: Config, n_rows: int, n_columns: int, order: int | None) -> FeatureStudy:
    """The cost table alone, for data of this shape."""
    from scipy.sparse import csr_array

    if requests := config.kernel.needs.requests:
        raise InputError(
            f"--rows: the features of {requests[0].kernel} depend on the data; give --dataset instead"
        )
    with under("kernel"):
        kernel = config.kernel.resolve(TrainingRows(csr_array((1, n_columns))))
    return _counted(kernel, n_rows, n_columns, order)[0]


def study_features(
    config: Config, resources: Resources, order: int | None, shown: int | None
) -> FeatureStudy:
    """Builds Φ for the first `shown` rows, or for all."""
    config, data = load_data(config, "analysis")
    prepared = prepare_for_analysis(config, data.train, resources)
    n_rows, width = prepared.x.shape
    study, phi = _counted(prepared.kernel, n_rows, width, order, prepared.x if data.train.objects else None)
    study = structs.replace(study, data_name=data.name, choices=config.choices)
    if data.train.objects:
        terms = leading_terms(prepared, _LEADING_TERMS)
        study = structs.replace(study, n_columns=data.layout.n_inputs, terms=terms)
    if phi is None:
        return study
    shown = min(shown or n_rows, n_rows)
    checked = min(_CHECKED_ROWS, n_rows)
    built = max(shown, checked)
    if phi.dimension > _MOST_BUILT or _BYTES_TO_BUILD * phi.dimension * built > resources.memory:
        warn("there are too many features to build, so they are only counted")
        return study
    with np.errstate(all="ignore"):
        matrix = prepared.kernel.finite(phi.build(prepared.x[:built]))
        gram = exact_block(prepared.kernel, prepared.x, np.arange(checked))
        error = matrix[:checked] @ matrix[:checked].T - gram
    return structs.replace(
        study,
        rows=data.train.take(slice(shown)),
        names=phi.names(prepared.preprocessor.feature_names()),
        matrix=matrix[:shown] + 0.0,  # Turns −0 into 0.
        max_error=float(np.abs(error).max()),
        checked_rows=checked,
    )


def _counted(
    kernel: Kernel, n: int, width: int, order: int | None, encoded: Matrix | None = None
) -> tuple[FeatureStudy, FeatureMap | None]:
    """`encoded` are the rows, if they hold objects. Their cost goes by their entries and not their width."""
    entry = width if encoded is None else round(kernel.entry_cost(encoded))
    order = DEFAULT_ORDER if order is None else order
    try:
        phi = kernel.feature_map(width, order)
    except NoFeatureMapError as error:
        warn(str(error))
        phi = None
    rank = min(_NYSTROM_RANK, n)
    costs = [
        Cost("Gram matrix", n, 8 * n * n, n * n * entry),
        Cost(f"Nyström, rank {rank:,}", rank, 8 * n * rank, n * rank * (entry + rank)),
    ]
    if phi:
        title = f"features to order {order}" if phi.truncated else "explicit features"
        costs.insert(0, Cost(title, phi.dimension, 8 * n * phi.dimension, n * phi.dimension))
    study = FeatureStudy(
        kernel=kernel,
        n_rows=n,
        n_columns=width,
        dimension=phi.dimension if phi else None,
        order=order if phi and phi.truncated else None,
        costs=costs,
    )
    return study, phi

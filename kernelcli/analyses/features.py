"""The analysis behind `features`: a kernel's explicit feature map Φ, a check of ΦΦᵀ against K, and its cost."""

import numpy as np
from msgspec import Struct, structs

from kernelcli.analyses.inputs import prepare_analysis
from kernelcli.config import Choice, KernelConfig
from kernelcli.datasets import Dataset
from kernelcli.experiment.preparation import Prepared
from kernelcli.kernels import Kernel
from kernelcli.kernels.features import FeatureMap, NoFeatureMapError, feature_map
from kernelcli.kernels.rows import TrainingRows
from kernelcli.matrices.diagnostics import exact_block
from kernelcli.system.arrays import Floats, Ints, Matrix, format_bytes
from kernelcli.system.errors import InputError, MemoryLimitError, warn
from kernelcli.system.resources import Resources
from kernelcli.system.schema import under

DEFAULT_ORDER = 4
_MOST_BUILT = 100_000  # A feature map of a higher dimension is only counted.
_CHECKED_ROWS = 200
_NYSTROM_RANK = 1000
_LEADING_TERMS = 100
_BYTES_TO_BUILD = 24  # Building Φ takes three float64 arrays of its size.


class Cost(Struct, frozen=True):
    """The cost of one representation of a kernel: its `bytes` in float64, and its `work` in multiply-adds."""

    method: str
    columns: int
    bytes: int
    work: int


class Term(Struct, frozen=True):
    """A word, k-mer or substructure, with the number of rows that contain it.

    `correlation` is between the term's presence and the target or, for classes, membership of the class `label`.
    """

    name: str
    rows: int
    correlation: float | None
    label: str | None


class FeatureStudy(Struct, frozen=True, kw_only=True):
    """The result of `features`. The fields from `rows` to `checked_rows` are set only if Φ was built."""

    kernel: Kernel
    n_rows: int
    n_columns: int
    dimension: int | None = None
    order: int | None = None  # The degree after which an infinite series was cut.
    costs: list[Cost]
    data_name: str | None = None
    rows: Dataset | None = None
    names: list[str] | None = None
    matrix: Floats | None = None
    max_error: float | None = None
    checked_rows: int = 0
    terms: list[Term] = []
    choices: list[Choice] = []
    prepared: Prepared | None = None

    @property
    def phi(self) -> FeatureMap:
        """The feature map of a study that built it."""
        assert self.prepared is not None
        width = self.prepared.x.shape[1]
        return feature_map(self.kernel, width, DEFAULT_ORDER if self.order is None else self.order)

    def features_of(self, x: Matrix) -> Floats:
        """Return Φ for any preprocessed rows."""
        with np.errstate(all="ignore"):
            return self.kernel.finite(self.phi.build(x)) + 0.0


def count_features(config: KernelConfig, n_rows: int, n_columns: int, order: int | None) -> FeatureStudy:
    """Return only the dimension and the costs, for data of this shape. No data is read."""
    from scipy.sparse import csr_array

    config.refuse_kernel_search()
    if requests := config.kernel.needs.requests:
        raise InputError(
            f"--rows: the features of {requests[0].kernel} depend on the data; give --dataset instead"
        )
    with under("kernel"):
        kernel = config.kernel.resolve(TrainingRows(csr_array((1, n_columns))))
    return _estimate_costs(kernel, n_rows, n_columns, order)[0]


def study_features(
    config: KernelConfig, resources: Resources, order: int | None, shown: int | None
) -> FeatureStudy:
    """Build Φ for the first `shown` rows, or for all if that is None, and check it against the Gram matrix.

    `order` is the degree after which an infinite series is cut. A map that is too large to build is only counted.
    """
    config, data, prepared = prepare_analysis(config, resources)
    n_rows, width = prepared.x.shape
    study, phi = _estimate_costs(
        prepared.kernel, n_rows, width, order, prepared.x if data.train.objects else None
    )
    study = structs.replace(study, data_name=data.name, choices=config.choices)
    if data.train.objects:
        terms = _leading_terms(prepared)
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
        prepared=prepared,
    )


def all_features(study: FeatureStudy, memory: int) -> Floats:
    """Return Φ for every row of a study that built it for the first few."""
    assert study.prepared is not None
    x = study.prepared.x
    if (needed := _BYTES_TO_BUILD * study.phi.dimension * x.shape[0]) > memory:
        problem = f"the features of all the rows need {format_bytes(needed)}"
        raise MemoryLimitError("", f"{problem}; raise --memory, or ask for fewer rows with --show")
    return study.features_of(x)


def _estimate_costs(
    kernel: Kernel, n: int, width: int, order: int | None, encoded: Matrix | None = None
) -> tuple[FeatureStudy, FeatureMap | None]:
    """Return a study of the costs for `n` rows of `width` features, and the feature map if the kernel has one.

    `encoded` is the preprocessed rows if they hold objects, whose cost depends on their nonzeros and not their width.
    """
    entry = width if encoded is None else round(kernel.entry_cost(encoded))
    order = DEFAULT_ORDER if order is None else order
    try:
        phi = feature_map(kernel, width, order)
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


def _leading_terms(prepared: Prepared) -> list[Term]:
    """Return the terms that correlate most with the target, or the commonest terms if there is no target.

    Of several terms that stand for the same thing, only the strongest is listed.
    """
    preprocessor = prepared.preprocessor
    names = preprocessor.term_names()
    counted = [span.start + np.arange(len(encoding.vocabulary)) for encoding, span in preprocessor.blocks()]
    if not counted or not len(features := np.concatenate(counted)):
        return []
    present = (prepared.x != 0).astype(np.float64)
    rows = np.bincount(present.indices, minlength=present.shape[1])[features]
    data = prepared.dataset
    correlations, codes = _correlations(present, features, data, prepared.weights)
    strengths = rows if correlations is None else np.abs(correlations)

    found: dict[str, Term] = {}
    for at in np.argsort(-strengths.astype(np.float32), kind="stable").tolist():
        if len(found) == _LEADING_TERMS:
            break
        correlation = None if correlations is None else float(correlations[at])
        label = data.classes[codes[at]] if data.classes and codes is not None else None
        feature = int(features[at])
        found.setdefault(names.family(feature), Term(names[feature], int(rows[at]), correlation, label))
    return list(found.values())


def _correlations(
    present: Matrix, features: Ints, data: Dataset, weights: Floats
) -> tuple[Floats | None, Ints | None]:
    """Return the weighted correlation of each feature's presence with the target, or None without a target.

    For classes, it is the largest correlation with any one class, and the second result holds that class's code.
    """
    if data.y is None:
        return None, None
    shares = weights / weights.sum()
    frequencies = (shares @ present)[features]

    def correlate_with(values: Floats) -> Floats:
        centred = values - shares @ values
        spread = np.sqrt(np.maximum(frequencies * (1 - frequencies), 0) * (shares @ centred**2))
        covariances = ((shares * centred) @ present)[features]
        varies = (spread > 0) & (frequencies < 1 - 1e-12)
        return np.divide(covariances, spread, out=np.zeros(len(features)), where=varies)

    if not data.classes:
        return correlate_with(data.y.astype(np.float64)), None
    best = np.zeros(len(features))
    codes = np.zeros(len(features), np.int64)
    for code in range(len(data.classes)):
        found = correlate_with(1.0 * (data.y == code))
        codes[found > best] = code
        best = np.maximum(best, found)
    return best, codes

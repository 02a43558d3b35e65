"""The whole config, typed and checked."""

from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct, structs

from kernelcli import metrics
from kernelcli.datasets import BUILTIN_SETS, PATH_KEYS, CvSpec, Dataset, DataSpec, Splitter
from kernelcli.datasets.spec import GROUPS_IN_TIME, paths_of
from kernelcli.errors import SettingError, suggestion
from kernelcli.gram.low_rank import Approximation
from kernelcli.kernels import Auto, Kernel, Rbf
from kernelcli.models import Machine, Svc
from kernelcli.objects.request import Needs
from kernelcli.schema import Count, Positive, Settings, about, keys_of, to_tree, under

_Folds = Annotated[int, Meta(ge=2)]


class SweepSpec(Settings, frozen=True, kw_only=True):
    grid: Annotated[
        dict[str, Any] | list[dict[str, Any]] | None,
        about("Values for each config path; or a list of such grids."),
    ] = None
    samples: Annotated[
        Count | None,
        about("Try only this many cells of the grid, at random; or with auto, this many kernels."),
    ] = None
    budget: Annotated[
        Positive | None,
        about("The seconds that `--kernel auto` may search for; 60 unless `samples` is given."),
    ] = None
    nested: Annotated[_Folds | None, about("Outer folds, to score the whole search.")] = None


class CompareSpec(Settings, frozen=True, kw_only=True):
    datasets: Annotated[
        list[str | dict[str, Any]] | None,
        about("Paths, built-in names, or blocks to lay over `dataset`; a block may add a `name`."),
    ] = None
    methods: Annotated[
        dict[str, dict[str, Any]] | None,
        about("For each name, the keys to lay over the config; `sweep: none` leaves it untuned."),
    ] = None
    inner_folds: Annotated[_Folds, about("The folds that tune a method, inside each outer fold.")] = 5


class Choice(Struct, frozen=True):
    """A value that was chosen from the data, for a key that the user left out."""

    key: str
    value: Any  # As a config would spell it.
    reason: str = ""  # Empty where the choice needs no explanation.


class Config(Settings, frozen=True, kw_only=True):
    dataset: Annotated[DataSpec, about("The data; or just a path or a built-in name.")] = DataSpec()
    kernel: Annotated[
        Kernel, about("The kernel, its name, or an expression; by default one that suits the columns.")
    ] = Rbf()
    model: Annotated[
        Machine, about("The model, or just its type; by default svc for classes and svr for a quantity.")
    ] = Svc()
    approximation: Annotated[
        Approximation | None, about("A low-rank stand-in for the Gram matrix; absent means exact.")
    ] = None
    cv: Annotated[CvSpec | None, about("Cross-validation; or just the number of folds.")] = None
    metric: Annotated[str | None, about("What a sweep ranks by, and the headline score.")] = None
    seed: Annotated[int, Meta(ge=0, lt=2**63), about("Seeds every split, fold and sample.")] = 0
    sweep: Annotated[SweepSpec | None, about("Only `kernelcli sweep` and `compare` read this.")] = None
    compare: Annotated[CompareSpec | None, about("Only `kernelcli compare` reads this.")] = None
    version: Annotated[str | None, about("The kernelcli that wrote this config; it changes nothing.")] = None
    # The keys that hold a placeholder until the data is read. Others mark that by being None or `auto`.
    _left_out: frozenset[str] = frozenset()
    _choices: tuple[Choice, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.model.check_kernel(self.kernel)
        if self.approximation and not isinstance(self.kernel, Auto):
            self.approximation.check_kernel(self.kernel)
        if self.metric is not None:
            self._check_metric(self.model.all_metrics)
        if self.cv is not None and not self.model.all_metrics:
            problem = f"does not apply: {self.model.name} predicts nothing that could be scored"
            raise SettingError("cv", problem)
        if self.dataset.positive is not None and self.model.data_task == "regression":
            raise SettingError("dataset.positive", f"does not apply: {self.model.name} predicts a quantity")
        if self.dataset.anomaly is not None and self.model.name != "one_class":
            problem = (
                f"applies to the model one_class; for {self.model.name}, name the label in dataset.positive"
            )
            raise SettingError("dataset.anomaly", problem)
        if self.model.tunes_threshold and self.metric and self.metric.casefold() not in metrics.OF_LABELS:
            problem = f"auto optimises the metric, and no threshold changes {self.metric}"
            raise SettingError("model.threshold", f"{problem}; choose one such as f1 or balanced_accuracy")
        if self.kernel.psd is False and self.kernel.learns:
            raise SettingError(
                "kernel", f"`learn` needs a positive semi-definite kernel, and {self.kernel} is not one"
            )
        self._check_time_order()

    def _check_time_order(self) -> None:
        if self.cv is None or not self.cv.is_forward:
            return
        if self.dataset.group is not None:
            raise SettingError("cv.type", f"forward {GROUPS_IN_TIME}")
        if len({self.cv.order, self.dataset.order} - {None}) > 1:
            raise SettingError("cv.order", "names another column than dataset.order; give one of them")

    @property
    def data_spec(self) -> DataSpec:
        """`dataset`, with the column of times wherever that was named."""
        if self.cv and self.cv.order:
            return structs.replace(self.dataset, order=self.cv.order)
        return self.dataset

    def inner_cv(self, folds: int = 5) -> CvSpec:
        """Folds for another level of splitting. They go forward in time if the outer folds or the test rows do."""
        if self.cv is not None:
            return structs.replace(self.cv, folds=folds) if self.cv.is_forward else CvSpec(folds=folds)
        spec = self.dataset
        is_in_time = spec.split == "last" or (spec.order is not None and spec.split is None)
        return CvSpec(folds=folds, type="forward" if is_in_time and spec.group is None else None)

    def splitter(self, rows: Dataset) -> Splitter:
        return Splitter(rows, self.inner_cv(), self.seed)

    def as_fitted(self) -> "Config":
        """Only what cross-validation on given rows may read.

        A sweep runs this config and hashes it for the journal, so a fit can read nothing that its key lacks.
        """
        return structs.replace(
            self,
            dataset=DataSpec(scale=self.dataset.scale, missing=self.dataset.missing),
            metric=self.metric if self.model.tunes_threshold else None,
            sweep=None,
            compare=None,
            version=None,
        )

    @property
    def has_test_rows(self) -> bool:
        return self.dataset.test is not None or self.dataset.test_size is not None

    def metric_for(self, classes: list[str] | None) -> str | None:
        """The chosen metric, or the machine's usual one."""
        possible = self.model.metrics(len(classes or ()))
        if self.dataset.anomaly is not None:  # Anomalies are rare, so accuracy says little.
            possible = ("roc_auc", *self.model.all_metrics)
        return self._check_metric(possible) if self.metric is not None else next(iter(possible), None)

    def _check_metric(self, possible: tuple[str, ...]) -> str:
        metric = str(self.metric).casefold()
        if metric in possible:
            return metric
        if metric == "cost":
            raise SettingError("metric", "cost needs model.costs, as in {bad: 5, good: 1}")
        if metric in (*metrics.CLASSIFICATION, *metrics.PROBABILITY, *metrics.REGRESSION):
            choices = suggestion("", possible) if possible else "it has no metric"
            if metric in metrics.PROBABILITY and hasattr(self.model, "probability"):
                choices = "set model.probability to true"
            problem = f"{metric} does not apply to this {self.model.name} model"
            raise SettingError("metric", f"{problem}; {choices}")
        known = dict.fromkeys((*possible, *metrics.CLASSIFICATION, *metrics.REGRESSION))
        raise SettingError("metric", f"unknown metric '{metric}'; {suggestion(metric, known)}")

    @property
    def learns(self) -> bool:
        return self.kernel.learns or self.model.learns

    @property
    def shares_gram(self) -> bool:
        """Whether a fit works on the exact Gram matrix, which cross-validation can then keep for the next."""
        if self.model.takes_part_in_learning and self.learns:
            return False
        return not (self.model.changes_kernel or self.model.tunes_threshold or self.approximation)

    @property
    def needs(self) -> Needs:
        return Needs(is_default=True) if self.leaves_out("kernel") else self.kernel.needs

    def leaves_out(self, key: str) -> bool:
        """Whether the user left out `kernel`, `model`, one of the model's keys or `dataset.missing`."""
        return key in self._left_out

    @property
    def choices(self) -> list[Choice]:
        """What was chosen for the user, less what a search has replaced since."""
        tree = self.tree()

        def is_current(choice: Choice) -> bool:
            block, _, key = choice.key.partition(".")
            return not key or tree.get(block, {}).get(key) == choice.value

        return list(filter(is_current, self._choices))

    def with_choices(self, choices: Iterable[Choice]) -> "Config":
        config = self
        for choice in choices:
            block, _, key = choice.key.partition(".")
            with under(block):
                value = config._block_with(block, key, choice.value)
            left_out = config._left_out - {choice.key}
            config = structs.replace(
                config, **{block: value}, _left_out=left_out, _choices=(*config._choices, choice)
            )
        return config

    def _block_with(self, block: str, key: str, value: Any) -> Any:
        """The new value of a top-level key. A model of another type takes over the keys that were stated."""
        if block == "kernel":
            return Kernel.from_tree(value)
        if block == "model" and key:
            return Machine.from_tree(to_tree(self.model) | {key: value})
        if block == "model":
            stated = (
                one for one in keys_of(Machine.kind_named(value)) if not self.leaves_out(f"model.{one}")
            )
            return Machine.from_tree(
                {one: getattr(self.model, one, None) for one in stated} | {"type": value}
            )
        return structs.replace(getattr(self, block) or CvSpec(), **{key: value}) if key else value

    def files(self) -> list[str]:
        paths = (path for key in PATH_KEYS for path in paths_of(getattr(self.dataset, key)))
        return [path for path in paths if path not in BUILTIN_SETS]

    def tree(self) -> dict[str, Any]:
        """Plain data with every default filled in, which reads back as this config."""
        return to_tree(self)


def stamped(tree: dict[str, Any], version: str | None, data_hash: str | None) -> dict[str, Any]:
    """A config's tree that says what wrote it, and for which data. None removes a stamp."""

    def with_key(block: dict[str, Any], key: str, value: str | None) -> dict[str, Any]:
        others = {name: item for name, item in block.items() if name != key}
        return others if value is None else others | {key: value}

    return with_key(tree, "version", version) | {"dataset": with_key(tree["dataset"], "hash", data_hash)}

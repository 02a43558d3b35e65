"""The typed, checked config: `KernelConfig` holds the data and the kernel, and `Config` adds the model."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self

from msgspec import Meta, Struct, structs

from kernelcli.config.kernel_search import AutoBlock, is_search, refuse_search_as_part
from kernelcli.config.learning import LearningSettings, ObjectiveName
from kernelcli.datasets import BUILTIN_SETS, PATH_KEYS, CvSpec, Dataset, DataSpec, Splitter
from kernelcli.datasets.spec import GROUPS_IN_TIME, paths_of
from kernelcli.evaluation import metrics
from kernelcli.kernels import Kernel, Rbf
from kernelcli.matrices.low_rank import Approximation
from kernelcli.models import (
    DetectsAnomalies,
    LearnsHyperparameters,
    Model,
    Svc,
    optimises_kernel,
    tunes_threshold,
)
from kernelcli.objects.request import Needs
from kernelcli.system.errors import SettingError, suggestion
from kernelcli.system.schema import Count, Positive, Settings, about, build, keys_of, to_tree, under

_TwoOrMore = Annotated[int, Meta(ge=2)]


class SweepSpec(Settings, frozen=True, kw_only=True):
    """The `sweep` block: the settings that a search tries, and the limits on the search."""

    grid: Annotated[
        dict[str, Any] | list[dict[str, Any]] | None,
        about("Values for each config path; or a list of such grids."),
    ] = None
    samples: Annotated[
        Count | None,
        about("Try only this many points of the grid, at random; or with auto, this many kernels."),
    ] = None
    budget: Annotated[
        Positive | None,
        about("The seconds that `--kernel auto` may search for; 60 unless `samples` is given."),
    ] = None
    nested: Annotated[_TwoOrMore | None, about("Outer folds, to score the whole search.")] = None


class CompareSpec(Settings, frozen=True, kw_only=True):
    """The `compare` block: the data sets and the methods of a benchmark."""

    datasets: Annotated[
        list[str | dict[str, Any]] | None,
        about("Paths, built-in names, or blocks that override `dataset`; a block may add a `name`."),
    ] = None
    methods: Annotated[
        dict[str, dict[str, Any]] | None,
        about("For each name, the keys that override the config; `sweep: none` leaves it untuned."),
    ] = None
    inner_folds: Annotated[_TwoOrMore, about("The folds that tune a method, inside each outer fold.")] = 5


class Choice(Struct, frozen=True):
    """A value that was chosen from the data, for a key that the user left out."""

    key: str
    value: Any  # Plain data, as it would be written in a config.
    reason: str = ""  # Empty where the choice needs no explanation.


class KernelConfig(Settings, frozen=True, kw_only=True):
    """The settings that name the data and a kernel. Analyses such as `gram` take this, since they fit no model.

    `cv` is here because its `type` and `order` decide which rows `dataset.test_size` holds out.
    """

    dataset: Annotated[DataSpec, about("The data; or just a path or a built-in name.")] = DataSpec()
    kernel: Annotated[
        Kernel, about("The kernel, its name, or an expression; by default one that suits the columns.")
    ] = Rbf()
    approximation: Annotated[
        Approximation | None, about("A low-rank approximation of the Gram matrix; absent means exact.")
    ] = None
    learning: Annotated[
        ObjectiveName | None,
        about(
            "What `learn` optimises: the leave-one-out loss, or by default for gp the marginal likelihood."
        ),
    ] = None
    learning_rows: Annotated[
        _TwoOrMore | None,
        about("The most rows that `learn` uses; by default 2,000 to 5,000 for loo, and else 1,000."),
    ] = None
    cv: Annotated[CvSpec | None, about("Cross-validation; or just the number of folds.")] = None
    seed: Annotated[int, Meta(ge=0, lt=2**63), about("Seeds every split, fold and sample.")] = 0
    # The keys that the user left out, which hold a placeholder until the data is read.
    # Other undecided keys hold None or `auto`.
    _left_out: frozenset[str] = frozenset()
    _choices: tuple[Choice, ...] = ()
    # With `kernel: auto` this is true, and `kernel` holds a placeholder until `with_kernel` replaces it.
    _searches_kernel: bool = False

    @classmethod
    def from_tree(cls, tree: Mapping[str, Any]) -> Self:
        """Build a config from plain data, such as the result of `tree`. Unlike `build`, this accepts `auto`."""
        with under("kernel"):
            kernel = Kernel.expand(tree.get("kernel"))
            refuse_search_as_part(kernel)
            searches = is_search(kernel)
            if searches:
                build(AutoBlock, {key: value for key, value in kernel.items() if key != "type"})
        config = build(cls, {**tree, "kernel": None if searches else kernel})
        structs.force_setattr(config, "_searches_kernel", searches)
        structs.force_setattr(config, "_left_out", frozenset(["kernel"] if kernel is None else []))
        return config

    def tree(self) -> dict[str, Any]:
        """Return the config as plain data, with every default filled in. `from_tree` reads it back."""
        return to_tree(self) | ({"kernel": {"type": AutoBlock.name}} if self._searches_kernel else {})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.approximation:
            self.approximation.check_kernel(self.kernel)
        if self.kernel.psd is False and self.kernel.learns:
            raise SettingError(
                "kernel", f"`learn` needs a positive semi-definite kernel, and {self.kernel} is not one"
            )
        if self.cv is not None and self.cv.is_forward:
            if self.dataset.group is not None:
                raise SettingError("cv.type", f"forward {GROUPS_IN_TIME}")
            if len({self.cv.order, self.dataset.order} - {None}) > 1:
                raise SettingError("cv.order", "names another column than dataset.order; give one of them")

    @property
    def data_spec(self) -> DataSpec:
        """The `dataset` block, with its `order` taken from `cv.order` if the time column is named there."""
        if self.cv and self.cv.order:
            return structs.replace(self.dataset, order=self.cv.order)
        return self.dataset

    def files(self) -> list[str]:
        """Return the paths of the data files that the config reads."""
        paths = (path for key in PATH_KEYS for path in paths_of(getattr(self.dataset, key)))
        return [path for path in paths if path not in BUILTIN_SETS]

    @property
    def has_test_rows(self) -> bool:
        return self.dataset.test is not None or self.dataset.test_size is not None

    @property
    def holds_rows_out(self) -> bool:
        """Whether some rows of the training file are held out, so that their time order matters."""
        return self.cv is not None or self.dataset.test_size is not None

    @property
    def class_role(self) -> Literal["positive", "anomaly"] | None:
        """The role that one of two classes is given by default, or None if the labels are not used."""
        return "positive"

    @property
    def learning_model(self) -> Model:
        """The model that a kernel's `learn` values are fitted for."""
        return Svc()

    @property
    def learns(self) -> bool:
        """Whether any hyperparameter of the kernel or the model has the value `learn`."""
        return self.kernel.learns or self.learning_model.learns

    def inner_cv(self, folds: int = 5) -> CvSpec:
        """Return the folds for an inner split. They go forward in time if the outer folds or the test split do."""
        if self.cv is not None:
            return structs.replace(self.cv, folds=folds) if self.cv.is_forward else CvSpec(folds=folds)
        spec = self.dataset
        is_in_time = spec.split == "last" or (spec.order is not None and spec.split is None)
        return CvSpec(folds=folds, type="forward" if is_in_time and spec.group is None else None)

    @property
    def may_learn(self) -> bool:
        """Whether anything is learned, or will be once a search or the defaults have been chosen."""
        model = self.learning_model
        keys = model.learned_by_default if isinstance(model, LearnsHyperparameters) else ()
        by_default = bool(keys) and all(self.leaves_out(f"model.{key}") for key in keys)
        return self.learns or self.searches_kernel or by_default

    @property
    def learning_settings(self) -> LearningSettings:
        default: ObjectiveName = (
            "likelihood" if isinstance(self.learning_model, LearnsHyperparameters) else "loo"
        )
        is_in_time = self.inner_cv().is_forward
        return LearningSettings(self.learning or default, self.learning_rows, self.seed, is_in_time)

    @property
    def searches_kernel(self) -> bool:
        """Whether the config says `kernel: auto`, which leaves the kernel to a search."""
        return self._searches_kernel

    def with_kernel(self, kernel: Kernel) -> Self:
        """Return this config with the given kernel, also in place of `auto`."""
        return structs.replace(self, kernel=kernel, _searches_kernel=False)

    def refuse_kernel_search(self) -> None:
        """Raise an error if the config says `kernel: auto`. Work that needs kernel values calls this first."""
        if self._searches_kernel:
            problem = "auto is a search; run it with `kernelcli sweep`, whose --out writes the best config"
            raise SettingError("kernel", problem)

    @property
    def needs(self) -> Needs:
        """The columns that the kernel needs. A kernel that is still to be chosen can suit any columns."""
        is_undecided = self._searches_kernel or self.leaves_out("kernel")
        return Needs(is_default=True) if is_undecided else self.kernel.needs

    def leaves_out(self, key: str) -> bool:
        """Return whether the user left out `kernel`, `model`, one of the model's keys or `dataset.missing`."""
        return key in self._left_out

    @property
    def choices(self) -> list[Choice]:
        """The values that were chosen from the data, except those that a search has since replaced."""
        tree = self.tree()

        def is_current(choice: Choice) -> bool:
            block, _, key = choice.key.partition(".")
            return not key or tree.get(block, {}).get(key) == choice.value

        return list(filter(is_current, self._choices))

    def with_choices(self, choices: Iterable[Choice]) -> Self:
        """Return this config with each chosen value set, and recorded in `choices`."""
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
        """Return the top-level `block` with `key` set to `value`. An empty key replaces the whole block."""
        if block == "kernel":
            return Kernel.from_tree(value)
        return structs.replace(getattr(self, block) or CvSpec(), **{key: value}) if key else value


class Config(KernelConfig, frozen=True, kw_only=True):
    """A whole experiment: the data and the kernel, a model, and how the model is scored and tuned."""

    model: Annotated[
        Model, about("The model, or just its type; by default svc for classes and svr for a numeric target.")
    ] = Svc()
    metric: Annotated[str | None, about("What a sweep ranks by, and the headline score.")] = None
    sweep: Annotated[SweepSpec | None, about("Only `kernelcli sweep` and `compare` read this.")] = None
    compare: Annotated[CompareSpec | None, about("Only `kernelcli compare` reads this.")] = None
    version: Annotated[str | None, about("The kernelcli that wrote this config; it changes nothing.")] = None

    # Every key, in the order in which files, the JSON Schema and the reference list them.
    key_order: ClassVar = (
        *("dataset", "kernel", "model", "approximation", "learning", "learning_rows"),
        *("cv", "metric", "seed", "sweep", "compare", "version"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.model.check_kernel(self.kernel)
        if self.metric is not None:
            self._check_metric(self.model.all_metrics)
        if self.cv is not None and not self.model.all_metrics:
            problem = f"does not apply: {self.model.name} predicts nothing that could be scored"
            raise SettingError("cv", problem)
        # An analysis may choose a positive class whatever the model is, so only a stated one is refused.
        is_stated = self.dataset.positive is not None and all(
            one.key != "dataset.positive" for one in self._choices
        )
        if is_stated and self.model.data_task == "regression":
            raise SettingError("dataset.positive", f"does not apply: {self.model.name} is a regression model")
        if self.dataset.logs_target and self.model.data_task == "unlabelled":
            problem = f"does not apply: {self.model.name} does not predict a target"
            raise SettingError("dataset.target_transform", problem)
        if self.dataset.anomaly is not None and not isinstance(self.model, DetectsAnomalies):
            problem = (
                f"applies to the model one_class; for {self.model.name}, name the label in dataset.positive"
            )
            raise SettingError("dataset.anomaly", problem)
        if tunes_threshold(self.model) and self.metric and self.metric.casefold() not in metrics.OF_LABELS:
            problem = f"auto optimises the metric, and no threshold changes {self.metric}"
            raise SettingError("model.threshold", f"{problem}; choose one such as f1 or balanced_accuracy")

    @property
    def holds_rows_out(self) -> bool:
        return super().holds_rows_out or self.model.makes_inner_splits

    @property
    def class_role(self) -> Literal["positive", "anomaly"] | None:
        if isinstance(self.model, DetectsAnomalies):
            return "anomaly"
        return "positive" if self.model.all_metrics else None

    @property
    def learning_model(self) -> Model:
        return self.model

    def splitter(self, rows: Dataset) -> Splitter:
        """Return the splitter for a fit that holds out some of these training rows."""
        return Splitter(rows, self.inner_cv(), self.seed)

    def as_fitted(self) -> "Config":
        """Return this config with only the keys that cross-validation on already loaded rows may read.

        A sweep both runs the result and hashes it for the journal, so a fit cannot depend on a setting that its
        journal key omits.
        """
        return structs.replace(
            self,
            dataset=preprocessing_only(self.dataset.scale, self.dataset.missing, self.dataset.logs_target),
            metric=self.metric if tunes_threshold(self.model) else None,
            learning=self.learning if self.learns else None,
            learning_rows=self.learning_rows if self.learns else None,
            sweep=None,
            compare=None,
            version=None,
        )

    def without_target_transform(self) -> "Config":
        """Return this config for rows whose targets are already on the model's scale."""
        return structs.replace(self, dataset=structs.replace(self.dataset, target_transform=None))

    def metric_for(self, classes: list[str] | None) -> str | None:
        """Return the config's metric, or else the model's default. `classes` is None for a numeric target."""
        possible = self.model.metrics(len(classes or ()))
        if self.dataset.anomaly is not None:  # Anomalies are rare, so accuracy says little.
            possible = ("roc_auc", *self.model.all_metrics)
        return self._check_metric(possible) if self.metric is not None else next(iter(possible), None)

    def _check_metric(self, possible: tuple[str, ...]) -> str:
        """Return the config's metric in lower case, or raise an error if it is not one of `possible`."""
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
    def shares_gram(self) -> bool:
        """Whether a fit uses the exact, unchanged Gram matrix, so that several fits can share one matrix."""
        if self.model.learns or (isinstance(self.model, LearnsHyperparameters) and self.learns):
            return False
        return not (optimises_kernel(self.model) or tunes_threshold(self.model) or self.approximation)

    def _block_with(self, block: str, key: str, value: Any) -> Any:
        if block != "model":
            return super()._block_with(block, key, value)
        if key:
            return Model.from_tree(to_tree(self.model) | {key: value})
        # A model of another type keeps the keys that the user stated.
        stated = (one for one in keys_of(Model.kind_named(value)) if not self.leaves_out(f"model.{one}"))
        return Model.from_tree({one: getattr(self.model, one, None) for one in stated} | {"type": value})


@cache
def preprocessing_only(scale: Any, missing: Any, logs_target: bool = False) -> DataSpec:
    """Return the `dataset` block for rows that are already loaded, which says only how to preprocess them."""
    return DataSpec(scale=scale, missing=missing, target_transform="log" if logs_target else None)


def stamped(tree: dict[str, Any], version: str | None, data_hash: str | None) -> dict[str, Any]:
    """Return a config's tree with `version` and `dataset.hash` set. A value of None removes its key."""

    def with_key(block: dict[str, Any], key: str, value: str | None) -> dict[str, Any]:
        others = {name: item for name, item in block.items() if name != key}
        return others if value is None else others | {key: value}

    return with_key(tree, "version", version) | {"dataset": with_key(tree["dataset"], "hash", data_hash)}

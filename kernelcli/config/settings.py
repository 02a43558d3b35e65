"""The whole config, typed and checked."""

from typing import Annotated, Any

from msgspec import Meta, structs

from kernelcli import metrics
from kernelcli.datasets import BUILTIN_SETS, PATH_KEYS, CvSpec, DataSpec, Layout
from kernelcli.datasets.spec import paths_of
from kernelcli.errors import SettingError, suggestion
from kernelcli.gram.low_rank import Approximation
from kernelcli.kernels import Kernel, Rbf
from kernelcli.models import Machine, Svc
from kernelcli.objects.request import Needs, suggested_kernel
from kernelcli.schema import Count, Settings, about, to_tree

_Folds = Annotated[int, Meta(ge=2)]


class SweepSpec(Settings, frozen=True, kw_only=True):
    grid: Annotated[
        dict[str, Any] | list[dict[str, Any]] | None,
        about("Values for each config path; or a list of such grids."),
    ] = None
    samples: Annotated[Count | None, about("Random search: try only this many cells of the grid.")] = None
    nested: Annotated[_Folds | None, about("Outer folds, to score the whole search.")] = None


class Config(Settings, frozen=True, kw_only=True):
    dataset: Annotated[DataSpec, about("The data; or just a path or a built-in name.")] = DataSpec()
    kernel: Annotated[Kernel, about("The kernel; or just its name, or an expression.")] = Rbf()
    model: Annotated[Machine, about("The machine; or just its type.")] = Svc()
    approximation: Annotated[
        Approximation | None, about("A low-rank stand-in for the Gram matrix; absent means exact.")
    ] = None
    cv: Annotated[CvSpec | None, about("Cross-validation; or just the number of folds.")] = None
    metric: Annotated[str | None, about("What a sweep ranks by and the CSV shows.")] = None
    seed: Annotated[int, Meta(ge=0, lt=2**63), about("Seeds every split, fold and sample.")] = 0
    sweep: Annotated[SweepSpec | None, about("Only `kernelcli sweep` reads this.")] = None
    _kernel_is_default: bool = False  # No kernel was named, so data that is only text gets one for text.

    def __post_init__(self) -> None:
        super().__post_init__()
        self.model.check_kernel(self.kernel)
        if self.approximation:
            self.approximation.check_kernel(self.kernel)
        if self.metric is not None:
            self._check_metric(self.model.all_metrics)
        if self.cv is not None and not self.model.all_metrics:
            problem = f"does not apply: {self.model.name} predicts nothing that could be scored"
            raise SettingError("cv", problem)
        if self.dataset.positive is not None and self.model.data_task == "regression":
            raise SettingError("dataset.positive", f"does not apply: {self.model.name} predicts a quantity")

    def metric_for(self, classes: list[str] | None) -> str | None:
        """The chosen metric, or the machine's usual one."""
        possible = self.model.metrics(len(classes or ()))
        return self._check_metric(possible) if self.metric is not None else next(iter(possible), None)

    def _check_metric(self, possible: tuple[str, ...]) -> str:
        metric = str(self.metric).casefold()
        if metric in possible:
            return metric
        if metric in (*metrics.CLASSIFICATION, *metrics.PROBABILITY, *metrics.REGRESSION):
            choices = suggestion("", possible) if possible else "it has no metric"
            if metric in metrics.PROBABILITY and hasattr(self.model, "probability"):
                choices = "set model.probability to true"
            problem = f"{metric} does not apply to this {self.model.name} model"
            raise SettingError("metric", f"{problem}; {choices}")
        raise SettingError("metric", f"unknown metric '{metric}'; {suggestion(metric, possible)}")

    @property
    def shares_gram(self) -> bool:
        """Whether a fit works on the exact Gram matrix, which cross-validation can then keep for the next."""
        return not self.model.changes_kernel and not self.approximation

    @property
    def needs(self) -> Needs:
        return Needs(is_default=True) if self._kernel_is_default else self.kernel.needs

    def suited_to(self, layout: Layout) -> "Config":
        """With a kernel for the data's objects, if none was named."""
        if not self._kernel_is_default or not layout.objects:
            return self
        kernel = Kernel.from_tree(suggested_kernel(list(layout.objects.values())))
        return structs.replace(self, kernel=kernel, _kernel_is_default=False)

    def files(self) -> list[str]:
        paths = (path for key in PATH_KEYS for path in paths_of(getattr(self.dataset, key)))
        return [path for path in paths if path not in BUILTIN_SETS]

    def tree(self) -> dict[str, Any]:
        """Plain data with every default filled in, which reads back as this config."""
        return to_tree(self)

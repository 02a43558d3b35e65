"""The whole config, typed and checked."""

from typing import Annotated, Any

from msgspec import Meta

from kernelcli import metrics
from kernelcli.datasets import CvSpec, DataSpec
from kernelcli.errors import SettingError, suggestion
from kernelcli.kernels import Kernel, Rbf
from kernelcli.models import Machine, Svc
from kernelcli.schema import Settings, about, to_tree


class Config(Settings, frozen=True, kw_only=True):
    dataset: Annotated[DataSpec, about("The data; or just a path or a built-in name.")] = DataSpec()
    kernel: Annotated[Kernel, about("The kernel; or just its name, or an expression.")] = Rbf()
    model: Annotated[Machine, about("The machine; or just its type.")] = Svc()
    cv: Annotated[CvSpec | None, about("Cross-validation; or just the number of folds.")] = None
    metric: Annotated[str | None, about("What a sweep ranks by and the CSV shows.")] = None
    seed: Annotated[int, Meta(ge=0, lt=2**63), about("Seeds every split, fold and sample.")] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        task = self.model.data_task
        if self.metric is not None:
            possible = [
                *self.model.metrics(task != "regression"),
                *self.model.metrics(task == "classification"),
            ]
            self._check_metric(tuple(possible))

    def metric_for(self, classifies: bool) -> str | None:
        """The chosen metric, or the machine's usual one."""
        possible = self.model.metrics(classifies)
        return self._check_metric(possible) if self.metric is not None else next(iter(possible), None)

    def _check_metric(self, possible: tuple[str, ...]) -> str:
        metric = str(self.metric).casefold()
        if metric in possible:
            return metric
        if metric in (*metrics.CLASSIFICATION, *metrics.PROBABILITY, *metrics.REGRESSION):
            choices = suggestion("", possible) if possible else "it has no metric"
            raise SettingError(
                "metric", f"{metric} does not apply to this {self.model.name} model; {choices}"
            )
        raise SettingError("metric", f"unknown metric '{metric}'; {suggestion(metric, possible)}")

    def tree(self) -> dict[str, Any]:
        """Plain data with every default filled in, which reads back as this config."""
        return to_tree(self)

"""The lines that describe the data, kernel and model at the top of a screen."""

from typing import Any

from kernelcli.config import Choice, Config, KernelConfig
from kernelcli.datasets import Data, Layout, Preprocessor
from kernelcli.kernels import Kernel
from kernelcli.matrices.low_rank.quality import Quality
from kernelcli.models import DetectsAnomalies, HasDecisionRule, TrainedModel, optimises_kernel
from kernelcli.output.naming import kernel_text, value_text
from kernelcli.output.screens.terminal import Lines, fact
from kernelcli.output.text import count, number, shorten
from kernelcli.system.arrays import format_bytes
from kernelcli.system.schema import to_tree
from kernelcli.system.wording import listed

_MOST_CLASSES_NAMED = 6
OVERRIDE_HINT = "(override with --set KEY=VALUE)"


def variant_text(variant: Any) -> str:
    """Describe a model or an approximation, leaving out keys that are `auto` and `probability` if it is off."""
    tree = to_tree(variant)
    words = [tree.pop("type")]
    for key, value in tree.items():
        if value != "auto" and (key, value) != ("probability", False):
            words.append(f"{key} = {value_text(value)}")
    return ", ".join(words)


def data_lines(config: KernelConfig, data: Data, preprocessor: Preprocessor) -> Lines:
    """Describe the rows, the target, and anything that was guessed in reading the data."""
    layout = data.layout
    rows = count(len(data.train), "row")
    if data.test is not None:
        latest = ", the latest" if config.dataset.split == "last" and config.dataset.test is None else ""
        rows = f"{len(data.train):,} training and {len(data.test):,} test rows{latest}"
    features = f", {count(preprocessor.n_features, 'feature')}" if layout.has_features else ""
    scaling = "unscaled" if config.dataset.scale == "none" else f"{config.dataset.scale} scaling"
    lines = fact("Data", f"{data.name}: {rows}{features}, {scaling}")
    for encoding in preprocessor.encodings:
        if explanation := encoding.encoder.explain_size(encoding.vocabulary):
            lines += fact("Features", f"{encoding.heading.name}: {explanation}")
    if layout.target is not None:
        classes = [shorten(label, 20) for label in layout.classes or []]
        if config.class_role == "anomaly" and (roles := anomaly_text(layout)):
            kind = roles
        elif len(classes) == 2 and config.class_role:
            kind = f"classes {classes[0]} and {classes[1]} (positive)"
        elif classes:
            named = f": {', '.join(classes)}" if len(classes) <= _MOST_CLASSES_NAMED else ""
            kind = count(len(classes), "class", "classes") + named
        else:
            kind = "a regression target" + (", fitted as its logarithm" if config.dataset.logs_target else "")
        guessed = "; guessed (see --target)" if "target" in data.guesses else ""
        lines += fact("Target", f"{layout.target}, {kind}{guessed}")
    # Without objects, each column that is left out gets a warning. With them, that is too common to warn of.
    if layout.objects and data.left_out:
        lines += fact(
            "Not used", f"{'column' if len(data.left_out) == 1 else 'columns'} {listed(data.left_out, 12)}"
        )
    if guesses := [f"{key}={value}" for key, value in data.guesses.items() if key != "target"]:
        lines += fact("Read as", ", ".join(guesses), "dim")
    return lines


def choice_lines(choices: list[Choice]) -> Lines:
    """List the defaults that were chosen from the data, each as the KEY=VALUE that would override it.

    Choices that have a reason get a line for each reason. A guessed target is left to `data_lines`.
    """
    choices = [choice for choice in choices if choice.key != "dataset.target"]
    if not choices:
        return []
    by_reason: dict[str, list[Choice]] = {"": []}
    for choice in choices:
        by_reason.setdefault(choice.reason, []).append(choice)
    lines = fact("Chosen", f"{choices_text(by_reason.pop('')) or 'from the data'} {OVERRIDE_HINT}")
    for reason, same in by_reason.items():
        lines += fact("", f"{choices_text(same)}: {reason}")
    return lines


def choices_text(choices: list[Choice]) -> str:
    return ", ".join(f"{choice.key}={value_text(choice.value)}" for choice in choices)


def anomaly_text(layout: Layout) -> str | None:
    """Say which label an anomaly detector's scores treat as the anomalies or as the inliers."""
    if layout.anomaly is not None:
        return f"where {shorten(layout.anomaly, 20)} marks the anomalies, which the scores describe"
    if layout.classes and len(layout.classes) <= 2:
        inliers = shorten(layout.classes[-1], 20)
        return f"where {inliers} is taken as the inliers, which the scores describe (see dataset.anomaly)"
    return None


def rule_lines(model: TrainedModel) -> Lines:
    """Say how labels are decided, unless the highest score simply wins."""
    rule = model.fit.rule
    classes = model.classes or []
    is_weighted = (
        isinstance(model.spec, HasDecisionRule) and model.spec.weights_in_probabilities and rule.costs
    )
    if rule.cut is not None:
        score = f"p({classes[1]})" if "log_loss" in model.spec.all_metrics else "f(x)"
        causes = "costs and class weights" if is_weighted else "costs"
        reason = "" if rule.threshold is not None else f", as the {causes} imply"
        return fact("Labels", f"{classes[1]} where {score} > {number(rule.cut, 4)}{reason}")
    if rule.costs:
        undone = ", once the class weights are divided out" if is_weighted else ""
        return fact("Labels", f"the class of the largest cost × probability{undone}")
    return (
        fact("Labels", "by the weighted model; the probabilities leave the weights out")
        if rule.by_votes
        else []
    )


def anomaly_lines(inlier_share: float | None, n_rows: int, noun: str) -> Lines:
    """Say how many of the rows are flagged as anomalies, if the model detects any."""
    if inlier_share is None:
        return []
    flagged = round((1 - inlier_share) * n_rows)
    return fact("Anomalies", f"{flagged:,} of {count(n_rows, noun)} are flagged ({1 - inlier_share:.1%})")


def cv_lines(config: Config) -> Lines:
    if (cv := config.cv) is None:
        return []
    if cv.is_forward:
        order = config.data_spec.order
        gap = f", after a gap of {count(cv.gap, 'row')}" if cv.gap else ""
        return fact("CV", f"{cv.folds} folds, forward {f'by {order}' if order else 'down the file'}{gap}")
    repeats = f" × {cv.repeats} repeats" if cv.repeats > 1 else ""
    groups = f", grouped by {config.dataset.group}" if config.dataset.group else ""
    return fact("CV", f"{cv.folds} folds{repeats}{groups}, seed {config.seed}")


def kernel_lines(written: Kernel, resolved: Kernel) -> Lines:
    """Describe the kernel with its resolved values, or as the config wrote it if it has values to learn."""
    if written.learns:  # The learned values have a table of their own.
        return fact("Kernel", kernel_text(written))
    rule = getattr(written, "gamma", None)
    return fact("Kernel", kernel_text(resolved) + (f", from gamma: {rule}" if isinstance(rule, str) else ""))


def approximation_lines(quality: Quality | None) -> Lines:
    if quality is None:
        return []
    error = f"relative error {quality.relative_error:.2g} on {count(quality.sampled_rows, 'row')}"
    size = f"{format_bytes(quality.bytes)} against {format_bytes(quality.exact_bytes)} for the exact matrix"
    return fact("Approx.", f"{quality.type}, rank {quality.rank:,}: {error}; {size}")


def model_lines(model: TrainedModel) -> Lines:
    """Describe a trained model's kernel, settings, decision rule and approximation."""
    # A model that was imported from another program does not record its settings.
    program = model.fit.details.figures().get("imported_from")
    text = f"{model.spec.name}, from {program}" if program else variant_text(model.spec)
    if optimises_kernel(model.spec):
        text += f"; fitted noise {number(model.spec.as_fitted(model.fit).noise)}"
    elif isinstance(model.spec, DetectsAnomalies):
        text += "; 1 is an inlier, and -1 an anomaly"
    elif model.classes and len(model.classes) == 2:
        text += f"; {model.classes[1]} is positive"
    lines = fact("Kernel", kernel_text(model.kernel)) + fact("Model", text) + rule_lines(model)
    return lines + (fact("Approx.", variant_text(model.approximation)) if model.approximation else [])

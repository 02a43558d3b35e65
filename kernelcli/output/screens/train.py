"""The result of `train` as a screen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelcli.experiment.training import TrainingRun
from kernelcli.kernels.features import feature_map
from kernelcli.matrices.diagnostics import exact_block
from kernelcli.models import Components, Fit, TrainedModel
from kernelcli.models.intervals import follows_spread
from kernelcli.output.documents.predict import support_targets
from kernelcli.output.documents.train import alphas, solver_summary
from kernelcli.output.naming import matrix_title
from kernelcli.output.screens import terminal
from kernelcli.output.screens.headline import train_headline
from kernelcli.output.screens.learned import learned_screen
from kernelcli.output.screens.matrices import shaded_table
from kernelcli.output.screens.scores import MANY_CLASSES, scores_screen
from kernelcli.output.screens.settings import (
    anomaly_lines,
    approximation_lines,
    choice_lines,
    cv_lines,
    data_lines,
    kernel_lines,
    rule_lines,
    variant_text,
)
from kernelcli.output.screens.terminal import Fact, Lines, fact, heading, paragraphs, side_by_side, table
from kernelcli.output.text import count, number, number_column, seconds, shorten
from kernelcli.system.arrays import Ints

SHOWN_SUPPORT_VECTORS = 10
_SMALL_PROBLEM = 12  # Up to this many rows, the Gram matrix and every coefficient are shown.
_MOST_WEIGHTS = 12
_MOST_COLUMNS = 16


def train_screen(result: TrainingRun, listed: int | None = None, steps: Lines | None = None) -> Lines:
    """Return the screen of a run, with any table of its `steps`.

    `listed` is how many support vectors to list, or None for the default.
    """
    config = result.config
    model = result.model
    settings = data_lines(config, result.data, model.preprocessor)
    settings += kernel_lines(config.kernel, model.kernel) + fact("Model", variant_text(config.model))
    settings += rule_lines(model) + approximation_lines(result.approximation)
    settings += cv_lines(config) + choice_lines(config.choices)
    return paragraphs(
        settings
        + _solver_lines(result)
        + _solution_lines(model.fit, result.prepared.learning is not None)
        + _weight_lines(model)
        + _anomaly_and_interval_lines(result),
        side_by_side(_gram_lines(result), _support_vector_lines(result, listed)),
        steps or [],
        learned_screen(result.prepared.learning),
        _component_lines(model),
        scores_screen(result.scores, result.metrics),
        train_headline(result),
    )


def _anomaly_and_interval_lines(result: TrainingRun) -> Lines:
    lines = []
    for split, rows, noun in (
        ("train", result.data.train, "training row"),
        ("test", result.data.test, "test row"),
    ):
        if rows is not None and split in result.scores:
            lines += anomaly_lines(result.scores[split].metrics.get("inlier_share"), len(rows), noun)
    if result.interval is not None:
        source = "the errors of held-out folds"
        is_local = follows_spread(result.model, result.interval)
        if result.widening != 1:
            source = f"the process, widened {result.widening:.3g} times to fit its errors on left-out rows"
        elif result.model.has_own_intervals:
            source = "the process, " + (
                "scaled to its errors on left-out rows" if is_local else "with its noise"
            )
        if is_local:
            source += "; the width follows the prediction"
        lines += fact("Interval", f"{number(100 * result.interval)}%, from {source}")
    return lines


def _solver_lines(result: TrainingRun) -> Lines:
    fit = result.model.fit
    solver = solver_summary(fit)
    work = [f"{len(fit.parts):,} class pairs"] if len(fit.parts) > 1 else []
    work += [count(solver["iterations"], "step")] if solver["iterations"] else []
    work += [seconds(result.seconds["fit"] or 0), solver["precision"]]
    style = "" if fit.status == "converged" else "bold red"
    lines = fact("Solver", f"{fit.status}: {', '.join(work)}", style)
    checks = {"KKT violation": solver["kkt_violation"], "duality gap": solver["duality_gap"]}
    if known := [f"{name} {number(value, 2)}" for name, value in checks.items() if value is not None]:
        notes = " in the worst pair" if len(fit.parts) > 1 else ""
        notes += ", recomputed in float64" if result.verified else ""
        lines += fact("", ", ".join(known) + notes)
    return lines


def _solution_lines(fit: Fit, was_learned: bool) -> Lines:
    details = fit.details.figures()
    figures = {
        "objective": solver_summary(fit)["objective"],
        "bias": round(fit.bias[0], 14) if len(fit.bias) == 1 else None,
        "margin": fit.parts[0].margin if len(fit.parts) == 1 else None,
    }
    figures |= {
        key.replace("loo_", "leave-one-out ").replace("_", " "): value
        for key, value in details.items()
        if isinstance(value, float) and value
    }
    figures["support vectors"] = details.get("n_support_vectors")
    known = [f"{name} {number(value)}" for name, value in figures.items() if value is not None]
    lines = fact("Solution", ", ".join(known)) if known else []
    if was_learned and any(name.startswith("leave-one-out") for name in figures):
        lines += fact("", "that score flatters the model, since learning saw the rows that it leaves out")
    if neighbours := details.get("std_neighbours"):
        bound = f"each std is an upper bound, from the {neighbours:,} nearest rows"
        lines += fact("", f"the kernel matrix exceeds --memory, so there is no log likelihood, and {bound}")
    return lines


def _component_lines(model: TrainedModel) -> Lines:
    components = model.fit.details
    if not isinstance(components, Components):
        return []
    shares = components.explained_variance
    figures = enumerate(zip(number_column(components.eigenvalues), shares, np.cumsum(shares), strict=True), 1)
    rows = [[str(at), value, f"{share:.2%}", f"{total:.2%}"] for at, (value, share, total) in figures]
    return [heading("Components"), *table(["", "eigenvalue", "variance", "cumulative"], rows)]


def _weight_lines(model: TrainedModel) -> Lines:
    """Show the weights w of a model with one output, or the largest of them if a linear kernel has many."""
    weights = model.feature_weights() if len(model.fit.bias) == 1 else None
    if weights is None or (weights.dimension > _MOST_WEIGHTS and not model.kernel.is_linear):
        return []
    is_cut = weights.dimension > _MOST_WEIGHTS
    features, w = weights.nonzero(0) if is_cut else (np.arange(weights.dimension), weights.dense(0))
    w = np.where(np.abs(w) > 1e-12 * np.abs(w).max(initial=0), w, 0)
    shown = np.argsort(-np.abs(w), kind="stable")[:_MOST_WEIGHTS] if is_cut else features
    names = _feature_names(model, features[shown].tolist())
    terms = [f"{shorten(name, 24)}:\xa0{number(w[at], 4)}" for name, at in zip(names, shown, strict=True)]
    lines = fact("w", (", ".join(terms) or "0") + (f" (largest of {weights.dimension:,})" if is_cut else ""))
    # The no-break spaces have kept each name and its value on one line.
    return [Fact(*((text.replace("\xa0", " "), style) for text, style in one.pieces)) for one in lines]


def _feature_names(model: TrainedModel, features: list[int]) -> list[str]:
    names = model.preprocessor.feature_names()
    if not model.kernel.is_plainly_linear:
        names = feature_map(model.kernel, model.vectors.shape[1]).names(names)
    return [names[feature] for feature in features]


def _gram_lines(result: TrainingRun) -> Lines:
    rows = result.data.train
    if len(rows) > _SMALL_PROBLEM:
        return []
    kernel, basis = result.model.kernel, result.model.basis
    if basis is not None:
        from kernelcli.matrices.low_rank.product import ProductOfFeatures

        kernel = ProductOfFeatures(_features=basis.features)
    matrix = exact_block(kernel, result.prepared.x, np.arange(len(rows)))
    names = [str(row) for row in rows.row_numbers]
    lines, shown = shaded_table(matrix, rows, names, cut_to_fit=True, most_digits=4)
    return [
        heading(
            matrix_title(False, False, basis is not None),
            f"first {shown} columns" if shown < len(rows) else "",
        ),
        *lines,
    ]


def _support_vector_lines(result: TrainingRun, listed: int | None) -> Lines:
    """List the support vectors. If every row has a coefficient, they are listed by default only for few rows."""
    model = result.model
    n_support = len(model.fit.support)
    if listed is None:
        has_room = model.has_support_vectors and model.fit.n_classes <= MANY_CLASSES
        listed = SHOWN_SUPPORT_VECTORS if has_room or n_support <= _SMALL_PROBLEM else 0
    share = f"{n_support:,} of {len(result.data.train):,}"
    if model.has_support_vectors:
        lines = [heading("Support vectors", f"{share}, {model.fit.at_bound.sum():,} at bound")]
    else:
        lines = [heading("Coefficients", share)] if listed else []
    if len(chosen := np.argsort(model.row_numbers, kind="stable")[:listed]):
        lines += _coefficient_table(result, chosen)
        if hidden := n_support - len(chosen):
            lines.append(terminal.line(f"and {hidden:,} more (--support-vectors all)", "dim"))
    return lines


def _coefficient_table(result: TrainingRun, chosen: Ints) -> Lines:
    """Return the table of the chosen support vectors, with their column values too if the screen has room."""
    model = result.model
    values = alphas(model, model.fit.coefficients[chosen])
    columns = {"row": [str(row) for row in model.row_numbers[chosen]]}
    if model.labels is not None:
        targets = support_targets(model, chosen)
        columns["label" if model.layout.classes else "target"] = _column_texts(targets, 16)
    largest = number_column((max(row, key=abs) for row in values), 7)
    columns["alpha" if values.shape[1] == 1 else "max alpha"] = largest
    if len(model.fit.parts) > 1:
        columns["pairs"] = [str(pairs) for pairs in np.count_nonzero(values, axis=1)]
    if model.has_support_vectors:
        columns["state"] = ["at bound" if flag else "free" for flag in model.fit.at_bound[chosen]]
    rows = list(zip(*columns.values(), strict=True))

    names = model.layout.columns
    if 0 < len(names) <= _MOST_COLUMNS and not model.approximation:
        points = result.data.train.raw_points(model.fit.support[chosen])
        texts = zip(*(_column_texts(column, 12) for column in zip(*points, strict=True)), strict=True)
        wide_rows = [[*row, *point] for row, point in zip(rows, texts, strict=True)]
        for longest in (20, 12, 8):
            header = [*columns, *(shorten(name, longest) for name in names)]
            if terminal.fits(lines := table(header, wide_rows)):
                return lines
    return table(list(columns), rows)


def _column_texts(values: Sequence[Any], longest: int) -> list[str]:
    """Format the values of one column, shortening text and giving all numbers the same format."""
    numbers = number_column(None if isinstance(value, str) else value for value in values)
    return [
        shorten(value, longest) if isinstance(value, str) else text
        for value, text in zip(values, numbers, strict=True)
    ]

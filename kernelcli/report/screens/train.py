"""The result of `train` as a screen."""

import numpy as np

from kernelcli.experiment.training import Result
from kernelcli.gram.diagnostics import exact_block
from kernelcli.models import Model
from kernelcli.report.documents.train import alphas, solver_summary
from kernelcli.report.screens import terminal
from kernelcli.report.screens.matrices import label_text, shaded_table
from kernelcli.report.screens.scores import scores_view
from kernelcli.report.screens.settings import (
    approximation_facts,
    data_facts,
    kernel_facts,
    value_text,
    variant_text,
)
from kernelcli.report.screens.terminal import Lines, beside, fact, heading, paragraphs, table
from kernelcli.report.text import count, number, seconds, shorten

GRAM_ROWS = 12
SUPPORT_VECTORS = 10
_WEIGHTS = 12


def train_view(result: Result, listed: int | None = None) -> Lines:
    config, model = result.config, result.model
    settings = data_facts(config, result.data, model.preprocessor.n_features)
    settings += kernel_facts(config.kernel, model.kernel) + fact("Model", variant_text(config.model))
    settings += approximation_facts(result.approximation)
    if config.cv:
        repeats = f" × {config.cv.repeats} repeats" if config.cv.repeats > 1 else ""
        settings += fact("CV", f"{config.cv.folds} folds{repeats}, seed {config.seed}")
    return paragraphs(
        settings + _solution(result),
        beside(_gram(result), _support_vectors(result, listed)),
        _components(model),
        scores_view(result.scores, result.cv_std),
    )


def _solution(result: Result) -> Lines:
    fit = result.model.fit
    solver = solver_summary(fit)
    work = [f"{len(fit.parts)} class pairs"] if len(fit.parts) > 1 else []
    work += [count(solver["iterations"], "step")] if solver["iterations"] else []
    work += [seconds(result.seconds["fit"] or 0), solver["precision"]]
    lines = fact(
        "Solver", f"{fit.status}: {', '.join(work)}", "" if fit.status == "converged" else "bold red"
    )
    checks = {"KKT violation": solver["kkt_violation"], "duality gap": solver["duality_gap"]}
    if known := [f"{name} {number(value, 2)}" for name, value in checks.items() if value is not None]:
        notes = (" in the worst pair" if len(fit.parts) > 1 else "") + (
            ", recomputed in float64" if result.verified else ""
        )
        lines += fact("", ", ".join(known) + notes)
    figures = {
        "objective": solver["objective"],
        "bias": round(fit.bias[0], 14) if len(fit.bias) == 1 else None,
    }
    figures |= {"margin": fit.parts[0].margin if len(fit.parts) == 1 else None}
    figures |= {
        key.replace("loo_", "leave-one-out ").replace("_", " "): value
        for key, value in fit.facts.items()
        if isinstance(value, float) and value
    }
    figures |= {"support vectors": fit.facts.get("n_support_vectors")}
    if known := [
        f"{name} {value_text(float(value))}" for name, value in figures.items() if value is not None
    ]:
        lines += fact("Solution", ", ".join(known))
    return lines + _weights(result.model)


def _components(model: Model) -> Lines:
    facts = model.fit.facts
    if "eigenvalues" not in facts:
        return []
    shares = facts["explained_variance"]
    figures = enumerate(zip(facts["eigenvalues"], shares, np.cumsum(shares), strict=True), 1)
    rows = [[str(at), number(value), f"{share:.2%}", f"{total:.2%}"] for at, (value, share, total) in figures]
    return [heading("Components"), *table(["", "eigenvalue", "variance", "cumulative"], rows)]


def _weights(model: Model) -> Lines:
    weights = model.feature_weights() if len(model.fit.bias) == 1 else None
    if weights is None or (len(weights) > _WEIGHTS and model.kernel.name != "linear"):
        return []
    w = np.where(np.abs(weights[:, 0]) > 1e-12 * np.abs(weights).max(), weights[:, 0], 0)
    names = model.kernel.feature_map(model.vectors.shape[1]).names(model.preprocessor.feature_names())
    shown = np.arange(len(w)) if len(w) <= _WEIGHTS else np.argsort(-np.abs(w), kind="stable")[:_WEIGHTS]
    terms = ", ".join(f"{shorten(names[at], 24)}:\xa0{number(w[at], 4)}" for at in shown)
    lines = fact("w", terms + (f" (largest of {len(w):,})" if len(w) > _WEIGHTS else ""))
    for text in lines:
        text.plain = text.plain.replace("\xa0", " ")  # It only kept each name with its value.
    return lines


def _gram(result: Result) -> Lines:
    rows = result.data.train
    if len(rows) > GRAM_ROWS:
        return []
    matrix = exact_block(result.model.kernel, result.prepared.x, np.arange(len(rows)))
    names = [str(row) for row in rows.row_numbers]
    lines, shown = shaded_table(matrix, rows, names, cut_to_fit=True, most_digits=4)
    return [heading("Gram matrix", f"first {shown} columns" if shown < len(rows) else ""), *lines]


def _support_vectors(result: Result, listed: int | None) -> Lines:
    model, fit = result.model, result.model.fit
    bounded = model.has_support_vectors
    summary = f"{len(fit.support):,} of {len(result.data.train):,}" + (
        f", {fit.at_bound.sum():,} at bound" if bounded else ""
    )
    listed = (
        (SUPPORT_VECTORS if bounded or len(fit.support) <= GRAM_ROWS else 0) if listed is None else listed
    )
    if not listed and not bounded:
        return []
    order = np.argsort(model.row_numbers, kind="stable")[:listed]
    title = heading("Support vectors" if bounded else "Coefficients", summary)
    if not len(order):
        return [title]

    values = alphas(model)[order]
    columns = {"row": [str(row) for row in model.row_numbers[order]]}
    if model.labels is not None:
        columns["label" if model.layout.classes else "target"] = [
            shorten(label_text(value, model.layout.classes), 16) for value in model.labels[order]
        ]
    largest = values[np.arange(len(values)), np.abs(values).argmax(axis=1)]
    columns["alpha" if values.shape[1] == 1 else "max alpha"] = [number(value, 7) for value in largest]
    if len(fit.parts) > 1:
        columns["pairs"] = [str(pairs) for pairs in np.count_nonzero(values, axis=1)]
    if bounded:
        columns["state"] = ["at bound" if flag else "free" for flag in fit.at_bound[order]]
    header, cells = list(columns), [list(row) for row in zip(*columns.values(), strict=True)]
    lines = table(header, cells)

    names = model.layout.columns
    if 0 < len(names) <= 16 and not model.approximation:
        points = result.data.train.raw_points(fit.support[order])
        texts = [[shorten(v, 12) if isinstance(v, str) else number(v) for v in point] for point in points]
        for longest in (20, 12, 8):
            wide = table(header + [shorten(name, longest) for name in names], map(list.__add__, cells, texts))
            if terminal.span_of(wide) <= terminal.width():
                lines = wide
                break
    if (hidden := len(fit.support) - len(order)) > 0:
        lines.append(terminal.line(f"and {hidden:,} more (--support-vectors all)", "dim"))
    return [title, *lines]

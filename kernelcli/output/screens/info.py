"""The result of `info` as a screen: a description of this installation, or of a saved model."""

from typing import Any

from kernelcli import models
from kernelcli.datasets.dataset import Feature, Layout
from kernelcli.models import TrainedModel
from kernelcli.output.documents.formats import Document
from kernelcli.output.documents.train import model_summary
from kernelcli.output.naming import value_text
from kernelcli.output.screens import terminal
from kernelcli.output.screens.scores import metrics_table
from kernelcli.output.screens.settings import model_lines
from kernelcli.output.screens.terminal import Lines, fact, heading, paragraphs, table
from kernelcli.output.text import count, shorten

_CORES = {
    "avx512": "avx512 (compiled, with AVX-512)",
    "avx2": "avx2 (compiled, with AVX2 and FMA)",
    "baseline": "baseline (compiled)",
    "numpy": "numpy (not compiled: the slow path)",
}
_MOST_COLUMNS = 40
_MOST_LEVELS = 5


def info_screen(document: Document) -> Lines:
    kernel_keys = {name: _defaults_text(defaults) for name, defaults in document["kernels"].items()}
    model_keys = {
        name: f"{models.KINDS[name].title}: {_defaults_text(defaults)}"
        for name, defaults in document["models"].items()
    }
    return paragraphs(
        fact("Version", document["version"])
        + fact("Core", f"{_CORES[document['backend']]}, {document['threads']} threads")
        + fact("GPU", document["gpu"] or "none"),
        [heading("Kernels", "with their defaults"), *_listing(kernel_keys)],
        [heading("Models"), *_listing(model_keys)],
        [heading("Built-in data sets"), *_listing(document["datasets"])],
    )


def _defaults_text(defaults: dict[str, Any]) -> str:
    texts = (key if value is None else f"{key}={value_text(value)}" for key, value in defaults.items())
    return ", ".join(texts)


def _listing(entries: dict[str, str]) -> Lines:
    return [line for name, text in entries.items() for line in fact(name, text, indent=20)]


def model_screen(model: TrainedModel) -> Lines:
    """Show a saved model's settings, how it was trained, the columns that it needs, and its scores."""
    metrics = model.provenance.metrics or {}
    scores = metrics_table(metrics)
    if not scores:
        scores = [
            terminal.line("This file holds no scores; `kernelcli predict` scores it on labelled data.", "dim")
        ]
    return paragraphs(
        model_lines(model) + _training_lines(model) + _target_lines(model), _input_lines(model.layout), scores
    )


def _training_lines(model: TrainedModel) -> Lines:
    provenance = model.provenance
    data = provenance.dataset
    words = [f"by kernelcli {provenance.version}"] if provenance.version else []
    if isinstance(data.get("train_rows"), int):
        words.append(f"on {count(data['train_rows'], 'row')} of {data.get('name')}")
    scale = model.preprocessor.scale
    lines = fact("Trained", f"{' '.join(words)}, {'unscaled' if scale == 'none' else f'{scale} scaling'}")
    lines += fact("Data hash", str(data["hash"]), "dim") if data.get("hash") else []
    noun = "support vector" if model.fit.parts[0].n_at_bound is not None else "term"
    size = count(model_summary(model)["n_support_vectors"], noun)
    lines += fact(
        "Solver", f"{model.fit.status}, {size}", "" if model.fit.status == "converged" else "bold red"
    )
    if model.holds_training_rows:
        held = "landmark" if model.approximation else noun
        lines += fact("Privacy", f"its {held}s are training rows; share it only as you would the data")
    return lines


def _target_lines(model: TrainedModel) -> Lines:
    if model.spec.data_task == "unlabelled":
        return []
    what = _first_names(model.classes) if model.classes else "a number"
    if model.classes is None:
        what += ", fitted as its logarithm" if model.logs_target else ""
        what += ", with --interval" if model.has_intervals else "; for intervals, train it with --cv 5"
    return fact("Predicts", f"{model.layout.target}: {what}")


def _input_lines(layout: Layout) -> Lines:
    if not layout.has_features:
        return fact("Needs", f"each row's kernel values against the {layout.n_inputs:,} training rows")
    if not layout.features:
        return fact("Needs", f"{count(layout.n_inputs, 'numeric column')}, by position")
    rows = [[terminal.to_fit(one.name, 30), _kind_text(one)] for one in layout.features[:_MOST_COLUMNS]]
    note = (
        f"first {len(rows)} of {layout.n_inputs:,}; the JSON has all" if len(rows) < layout.n_inputs else ""
    )
    return [heading("Needs these columns", note), *table([], rows, left=[0, 1])]


def _kind_text(feature: Feature) -> str:
    if feature.levels:
        return terminal.to_fit(f"{feature.kind}: {_first_names(feature.levels)}", terminal.width() - 32)
    return f"{feature.kind}, in {feature.unit.strip()}" if feature.unit else feature.kind


def _first_names(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LEVELS:,} more" if len(names) > _MOST_LEVELS else ""
    return ", ".join(shorten(name, 20) or "(blank)" for name in names[:_MOST_LEVELS]) + more

"""What a saved model needs, how it was trained and how it scored, as a screen."""

from kernelcli.datasets.dataset import Feature, Layout
from kernelcli.models import TrainedModel
from kernelcli.report.documents.train import model_summary
from kernelcli.report.screens import terminal
from kernelcli.report.screens.scores import metrics_table
from kernelcli.report.screens.settings import model_lines
from kernelcli.report.screens.terminal import Lines, fact, heading, paragraphs, table
from kernelcli.report.text import count, shorten

_MOST_COLUMNS = 40
_MOST_LEVELS = 5


def model_screen(model: TrainedModel) -> Lines:
    metrics = model.provenance.metrics or {}
    scores = metrics_table(metrics)
    if not scores:
        scores = [
            terminal.line("This file holds no scores; `kernelcli predict` scores it on labelled data.", "dim")
        ]
    return paragraphs(model_lines(model) + _training(model) + _outputs(model), _inputs(model.layout), scores)


def _training(model: TrainedModel) -> Lines:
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


def _outputs(model: TrainedModel) -> Lines:
    if model.machine.data_task == "unlabelled":
        return []
    what = _some(model.classes) if model.classes else "a quantity"
    if model.classes is None:
        what += ", with --interval" if model.has_intervals else "; for intervals, train it with --cv 5"
    return fact("Predicts", f"{model.layout.target}: {what}")


def _inputs(layout: Layout) -> Lines:
    if not layout.has_features:
        return fact("Needs", f"each row's kernel values against the {layout.n_inputs:,} training rows")
    if not layout.features:
        return fact("Needs", f"{count(layout.n_inputs, 'numeric column')}, by position")
    rows = [[terminal.to_fit(one.name, 30), _kind(one)] for one in layout.features[:_MOST_COLUMNS]]
    note = (
        f"first {len(rows)} of {layout.n_inputs:,}; the JSON has all" if len(rows) < layout.n_inputs else ""
    )
    return [heading("Needs these columns", note), *table([], rows, left=[0, 1])]


def _kind(feature: Feature) -> str:
    if feature.levels:
        return terminal.to_fit(f"{feature.kind}: {_some(feature.levels)}", terminal.width() - 32)
    return f"{feature.kind}, in {feature.unit.strip()}" if feature.unit else feature.kind


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LEVELS:,} more" if len(names) > _MOST_LEVELS else ""
    return ", ".join(shorten(name, 20) or "(blank)" for name in names[:_MOST_LEVELS]) + more

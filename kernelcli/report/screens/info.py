"""What this install has."""

from typing import Any

from msgspec import structs

from kernelcli import __version__, backends, kernels, models
from kernelcli.backends.gpu import gpu_name
from kernelcli.datasets import BUILTIN_SETS
from kernelcli.report.documents.formats import Document
from kernelcli.report.screens.settings import value_text
from kernelcli.report.screens.terminal import Lines, fact, heading, paragraphs
from kernelcli.resources import available_threads
from kernelcli.schema import to_tree

_CORES = {
    "avx2": "avx2 (compiled, with AVX2 and FMA)",
    "baseline": "baseline (compiled)",
    "numpy": "numpy (not compiled: the slow path)",
}


def defaults_of(kind: Any) -> dict[str, Any]:
    """None marks a key that must be given."""
    if required := [field.name for field in structs.fields(kind) if field.required]:
        return dict.fromkeys(required)
    return {key: value for key, value in to_tree(kind()).items() if key != "type"}


def info_document() -> Document:
    backends.warn_if_not_as_expected()
    return {
        "version": __version__,
        "backend": backends.name,
        "gpu": gpu_name(),
        "threads": available_threads(),
        "kernels": {name: defaults_of(kind) for name, kind in kernels.KINDS.items()},
        "models": {name: defaults_of(kind) for name, kind in models.KINDS.items()},
        "datasets": BUILTIN_SETS,
    }


def info_view(document: Document) -> Lines:
    def keys(defaults: dict[str, Any]) -> str:
        return ", ".join(
            key if value is None else f"{key}={value_text(value)}" for key, value in defaults.items()
        )

    def listing(title: str, note: str, entries: dict[str, str]) -> Lines:
        return [
            heading(title, note),
            *(text for name, entry in entries.items() for text in fact(name, entry, indent=20)),
        ]

    return paragraphs(
        fact("Version", document["version"])
        + fact("Core", f"{_CORES[document['backend']]}, {document['threads']} threads")
        + fact("GPU", document["gpu"] or "none"),
        listing(
            "Kernels",
            "with their defaults",
            {name: keys(found) for name, found in document["kernels"].items()},
        ),
        listing(
            "Models",
            "",
            {
                name: f"{models.KINDS[name].title}: {keys(found)}"
                for name, found in document["models"].items()
            },
        ),
        listing("Built-in data sets", "", document["datasets"]),
    )

"""What this install has, as a screen."""

from typing import Any

from kernelcli import models
from kernelcli.report.documents.formats import Document
from kernelcli.report.naming import value_text
from kernelcli.report.screens.terminal import Lines, fact, heading, paragraphs

_CORES = {
    "avx512": "avx512 (compiled, with AVX-512)",
    "avx2": "avx2 (compiled, with AVX2 and FMA)",
    "baseline": "baseline (compiled)",
    "numpy": "numpy (not compiled: the slow path)",
}


def info_screen(document: Document) -> Lines:
    kernel_keys = {name: _keys(defaults) for name, defaults in document["kernels"].items()}
    model_keys = {
        name: f"{models.KINDS[name].title}: {_keys(defaults)}"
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


def _keys(defaults: dict[str, Any]) -> str:
    texts = (key if value is None else f"{key}={value_text(value)}" for key, value in defaults.items())
    return ", ".join(texts)


def _listing(entries: dict[str, str]) -> Lines:
    return [line for name, text in entries.items() for line in fact(name, text, indent=20)]

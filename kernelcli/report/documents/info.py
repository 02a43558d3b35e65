"""What this install has, as JSON."""

from typing import Any

from msgspec import structs

from kernelcli import __version__, backends, kernels, models
from kernelcli.backends.gpu import gpu_name
from kernelcli.datasets import BUILTIN_SETS
from kernelcli.host import available_threads
from kernelcli.kernels.plugins import load_entry_points
from kernelcli.report.documents.formats import Document
from kernelcli.schema import to_tree


def defaults_of(kind: Any) -> dict[str, Any]:
    """None marks a key that must be given."""
    if required := [field.name for field in structs.fields(kind) if field.required]:
        return dict.fromkeys(required)
    return {key: value for key, value in to_tree(kind()).items() if key != "type"}


def info_document() -> Document:
    backends.warn_if_not_as_expected()
    load_entry_points()
    return {
        "version": __version__,
        "backend": backends.name,
        "gpu": gpu_name(),
        "threads": available_threads(),
        "kernels": {name: defaults_of(kind) for name, kind in kernels.KINDS.items()},
        "models": {name: defaults_of(kind) for name, kind in models.KINDS.items()},
        "datasets": BUILTIN_SETS,
    }

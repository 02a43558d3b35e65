"""The libraries of the `tables` extra."""

from importlib import import_module
from typing import Any

from kernelcli.errors import missing_extra
from kernelcli.input_file import InputFile


def library(module: str, file: InputFile, kind: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("_", "-")
        raise missing_extra(f"{file.origin}: reading {kind}", package, "tables") from None

import os
from typing import Annotated

from msgspec import structs

from kernelcli.cli import options
from kernelcli.cli.flags import OutputFlags, dataset_draft
from kernelcli.cli.job import guard_files, running, write_file, write_stdout
from kernelcli.cli.options import FILES, argument, option
from kernelcli.config import Config
from kernelcli.config.json_schema import json_schema
from kernelcli.config.paths import converted, relative_to
from kernelcli.datasets import PATH_KEYS, CvSpec, DataSpec
from kernelcli.errors import InputError, warn
from kernelcli.experiment.defaults import Chooser
from kernelcli.experiment.defaults.classes import ClassSizes
from kernelcli.experiment.starter import starter_config, suggested_folds
from kernelcli.files import is_stream
from kernelcli.report.documents.formats import as_json
from kernelcli.schema import to_tree
from kernelcli.wording import listed


def init(
    *,
    data: Annotated[str | None, argument("[DATA]")] = None,
    target: options.Target = None,
    assignments: options.DataKeys = None,
    out: Annotated[str | None, option("--out FILE", "Write it to a new file.", FILES)] = None,
    schema: Annotated[bool, option("--schema", "Print the JSON Schema of configs, for editors.")] = False,
) -> None:
    """Print a commented config that runs, fitted to the data.

    DATA is a file or a built-in set; iris by default.

    Example: kernelcli init penguins.csv --target species --out penguins.yaml
    """
    with running(OutputFlags()):
        if schema and (data, target, assignments or None) != (None, None, None):
            raise InputError("--schema: is the same for all data; leave out DATA, --target and --set")
        draft = dataset_draft("iris" if data is None else data, assignments, target)
        config = draft.build()
        guard_files({"--out": out}, config=config)
        if out and not schema and os.path.isfile(out) and os.path.getsize(out):
            problem = f"{out} exists, and may hold your edits"
            raise InputError(f"--out: {problem}; remove it or choose another name")
        if schema:
            text = as_json(json_schema())
        else:
            with draft.blaming():
                text = _starter(config, out)
        if out:
            write_file(out, [text])
        else:
            write_stdout([text])


def _starter(config: Config, out: str | None) -> str:
    stated = to_tree(config.dataset)
    defaults = to_tree(DataSpec()) | ({} if config.leaves_out("dataset.missing") else {"missing": None})
    given = {key: value for key, value in stated.items() if value != defaults.get(key)}
    convert = relative_to(out) if out and not is_stream(out) else _relative_if_below
    given |= {key: converted(given[key], convert) for key in PATH_KEYS if key in given}

    # The folds are there from the start, since they have a say in how rows in time order are read.
    chooser = Chooser(structs.replace(config, cv=CvSpec()), "starter")
    data = chooser.data
    folds = suggested_folds(chooser.completed(config), data)
    completed = chooser.completed(structs.replace(config, cv=CvSpec(folds=folds) if folds else None))
    if (target := data.guesses.get("target")) and "target" not in given:
        warn(f"the target is guessed to be the column '{target}'; choose another with --target")
    if strays := ClassSizes(data.train).stray_labels:
        warn(f"very few rows have the label {listed(strays)}; correct any that is mistyped")
    return starter_config(completed, data, given)


def _relative_if_below(path: str) -> str:
    """A printed config is mostly saved in the current folder. Data elsewhere keeps a path that always works."""
    return os.path.relpath(path) if path.startswith(os.path.join(os.getcwd(), "")) else path

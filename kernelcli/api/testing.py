"""The steps that the functions `mmd` and `hsic` share."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kernelcli.analyses.permutation.study import Options, Outcome
from kernelcli.api.arguments import count_or_all, file_path, whole_number
from kernelcli.api.drafts import draft_of
from kernelcli.api.job import Job, guard_files
from kernelcli.api.result import Result
from kernelcli.api.sources import input_files
from kernelcli.api.unused import refuse_fitting_keys, refuse_unused
from kernelcli.api.views import Views
from kernelcli.config import Config, Draft
from kernelcli.system.errors import InputError, SignificantError
from kernelcli.system.wording import quoted

_SHOWN_COLUMNS = 10
_MOST_PERMUTATIONS = 1_000_000


def settings_of(arguments: Mapping[str, Any], command: str) -> tuple[Draft, Config, Options]:
    """Check a test's arguments and its output file, and return its config and its options."""
    if isinstance(arguments["data"], str) and arguments["data"] == "-" and arguments["dataset"] is None:
        # Other functions take this for a config, but a test is far more often piped its data.
        arguments = {**arguments, "data": None, "dataset": "-"}
    draft = draft_of(arguments)
    if "kernel" in draft.pins and draft.pins["kernel"].value is None:
        draft.names_kernel = False  # Removing a config's kernel asks for the default test.
    config = draft.build()
    refuse_fitting_keys(draft, config, command)
    refuse_unused(draft, ["dataset.test_size", "dataset.split"], f"`{command}` holds no rows out")
    refuse_unused(draft, ["dataset.target_transform"], f"`{command}` fits no model")
    guard_files({"--plot": file_path("--plot", arguments["plot"])}, *input_files(arguments), config=config)
    block = arguments["block"]
    if block is not None and config.dataset.group is not None:
        raise InputError("--block: has no effect, since the groups are permuted; leave it out")
    options = Options(
        permutations=whole_number("--permutations", arguments["permutations"], 1, _MOST_PERMUTATIONS),
        alpha=_level(arguments["alpha"]),
        block_rows=None if block is None else whole_number("--block", block, 1),
    )
    if arguments["fail_if_significant"] and 1 / (options.permutations + 1) >= options.alpha:
        problem = f"with {options.permutations:,} permutations, p is never below {options.alpha:g}"
        raise InputError(f"--fail-if-significant: {problem}; raise --permutations")
    return draft, config, options


def _level(alpha: object) -> float:
    with suppress(ValueError):
        if 0 < (level := float(str(alpha))) < 1:
            return level
    raise InputError(f"--alpha: expected a number between 0 and 1, such as 0.05, got {quoted(str(alpha))}")


def shown_columns(show: object) -> int:
    shown = count_or_all("--show", show)
    return _SHOWN_COLUMNS if shown is None else shown


def conclude(job: Job, views: Views, outcome: Outcome, arguments: Mapping[str, Any]) -> Result:
    """Present the result and write its figure, and only then fail if the caller asked for that."""
    result = job.finish(Result(views), file_path("--plot", arguments["plot"]))
    if arguments["fail_if_significant"] and outcome.is_significant:
        level = f"p = {outcome.p_value:.3g} is below {outcome.options.alpha:g}"
        error = SignificantError(f"the result of `{views.command}` is significant: {level}")
        error.result = result
        raise error
    return result

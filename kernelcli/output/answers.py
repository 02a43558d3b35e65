"""The sentences that give the answers of `mmd` and `hsic`, on the screen and above the figure."""

from kernelcli.analyses.hsic import IndependenceTest
from kernelcli.analyses.mmd import TwoSampleTest
from kernelcli.analyses.permutation.study import Outcome
from kernelcli.output.text import number
from kernelcli.system.wording import listed

_NO_PROOF = "which does not prove that they are"
_NAMED_COLUMNS = 3


def mmd_answer(found: TwoSampleTest) -> str:
    outcome = found.outcome
    subject = " and ".join(found.titles)
    if not outcome.is_significant:
        return f"No difference was found between {subject} ({_p(outcome)}), {_NO_PROOF} the same."
    return f"The samples {subject} differ ({_p(outcome)}){_where(outcome, 'in')}."


def hsic_answer(found: IndependenceTest) -> str:
    outcome = found.outcome
    columns = outcome.prepared.dataset.layout.columns
    x = (
        f"{len(columns):,} other columns"
        if len(columns) > _NAMED_COLUMNS
        else _joined(columns) or "the features"
    )
    y = listed(found.y_columns, 3)
    if not outcome.is_significant:
        return f"No dependence of {y} on {x} was found ({_p(outcome)}), {_NO_PROOF} independent."
    verb = "depends" if len(found.y_columns) == 1 else "depend"
    return f"{y} {verb} on {x} ({_p(outcome)}){_where(outcome, 'on')}."


def _p(outcome: Outcome) -> str:
    is_least = outcome.p_value * (outcome.options.permutations + 1) < 1.5
    return f"p {'≤' if is_least else '='} {number(outcome.p_value, 3)}"


def _where(outcome: Outcome, preposition: str) -> str:
    if len(outcome.columns) < 2 and not (outcome.target and outcome.significant_columns):
        return ""
    if not (columns := outcome.significant_columns):
        return f", though {preposition} no single column alone"
    return f", most clearly {preposition} {_joined([one.column for one in columns[:_NAMED_COLUMNS]])}"


def _joined(names: list[str]) -> str:
    return f"{listed(names[:-1])} and {listed(names[-1:])}" if len(names) > 1 else listed(names)

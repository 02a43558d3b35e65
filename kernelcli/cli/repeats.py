"""Refuses an option that takes one value and is given two. typer would keep the last in silence."""

from collections.abc import Iterator
from typing import Any

from typer.core import TyperCommand

from kernelcli.errors import InputError
from kernelcli.wording import quoted

# A script may append one of these to override its own default. A number that names a row or a column is not one.
NUMBER_FLAGS = (
    *("--C", "--gamma", "--degree", "--coef0", "--cv", "--seed", "--threads", "--memory", "--interval"),
    *("--show", "--support-vectors", "--sample", "--order", "--rows", "--columns", "--repeats", "--features"),
)
_IN_A_SWEEP = "to try several, use `kernelcli sweep` or `compare`"
_ADVICE = {
    "--dataset": "to score on another file use --test, and for several data sets use `kernelcli compare`",
    "--kernel": _IN_A_SWEEP,
    "--model": _IN_A_SWEEP,
}


class RefusingRepeats(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = list(args)  # Parsing empties the list.
        rest = super().parse_args(ctx, args)
        first: dict[str, str] = {}
        for option, flag, value in self._values_given(words):
            if option.multiple or flag in NUMBER_FLAGS:
                continue
            value = value.casefold() if hasattr(option.type, "choices") else value
            if (earlier := first.setdefault(option.name, value)) != value:
                problem = f"takes one value, and is given both {quoted(earlier)} and {quoted(value)}"
                raise InputError(f"{flag}: {problem}; {_ADVICE.get(flag, 'give it once')}")
        return rest

    def _values_given(self, words: list[str]) -> Iterator[tuple[Any, str, str]]:
        """Each option that has a value, with its flag and that value. The words have parsed already."""
        options: list[Any] = [one for one in self.params if one.param_type_name == "option"]
        by_flag = {flag: one for one in options if not one.is_flag for flag in one.opts}
        remaining = iter(words)
        for word in remaining:
            if word == "--":
                return
            flag, equals, value = word.partition("=")
            if flag in by_flag:
                yield by_flag[flag], flag, value if equals else next(remaining)

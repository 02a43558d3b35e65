"""Dealing work to shards, and telling from their journals whether any is missing."""

from collections.abc import Iterable

from msgspec import structs

from kernelcli.datasets.dataset import content_hash
from kernelcli.errors import warn
from kernelcli.sweep.grouping import Group
from kernelcli.sweep.records import Record, Shard

_MOST_NAMED = 8


def keys_hash(records: Iterable[Record]) -> str:
    return content_hash(sorted({record.key for record in records}))


def shard_of(groups: list[Group], number: int, count: int) -> list[Group]:
    """Shards take whole groups in turn; groups are halved only while there are too few to go round."""
    whole = keys_hash(blank for group in groups for _, blank in group)
    groups = list(groups)
    while len(groups) < count and len(longest := max(groups, key=len)) > 1:
        at = groups.index(longest)
        half = len(longest) // 2
        groups[at : at + 1] = [longest[:half], longest[half:]]
    own = groups[number - 1 :: count]
    shard = Shard(whole, number, min(count, len(groups)), sum(map(len, own)))
    return [[(config, structs.replace(blank, shard=shard)) for config, blank in group] for group in own]


def warn_of_missing_shards(records: list[Record]) -> None:
    """Work that was dealt out in several ways is whole if any one of them is."""
    found: dict[str, dict[int, dict[Shard, set[str]]]] = {}
    for record in records:
        if shard := record.shard:
            by_shard = found.setdefault(shard.whole, {}).setdefault(shard.count, {})
            by_shard.setdefault(shard, set()).add(record.key)
    for whole, dealings in found.items():
        rows = {record.data for record in records if record.shard and record.shard.whole == whole}
        cells = (record for record in records if record.kind == "cell" and record.data in rows)
        faults = [_faults(count, shards) for count, shards in dealings.items()]
        if all(faults) and keys_hash(cells) != whole:
            warn(f"{' and '.join(faults[-1])}, so this is only part of the result; run or add the rest")


def _faults(count: int, shards: dict[Shard, set[str]]) -> list[str]:
    numbers = {shard.number for shard in shards}
    # Only the first few absent ones are listed, so a damaged count costs no time.
    absent = [
        number for number in range(1, min(count, len(numbers) + _MOST_NAMED + 1) + 1) if number not in numbers
    ]
    short = sorted(shard.number for shard, keys in shards.items() if len(keys) < shard.size)
    return [
        _sentence(some, count, state) for some, state in ((absent, "missing"), (short, "unfinished")) if some
    ]


def _sentence(numbers: list[int], count: int, state: str) -> str:
    if count == 1:
        return f"the run is {state}"
    named = ", ".join(map(str, numbers[:_MOST_NAMED])) + (" and more" if len(numbers) > _MOST_NAMED else "")
    return (
        f"shard {named} of {count} is {state}"
        if len(numbers) == 1
        else f"shards {named} of {count} are {state}"
    )

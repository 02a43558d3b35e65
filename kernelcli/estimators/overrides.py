"""Laying an estimator's `gamma`, `degree` and `coef0` over its kernel."""

from collections.abc import Mapping
from typing import Any

from kernelcli.kernels import Kernel
from kernelcli.schema import keys_of, to_tree


def overridden(tree: Any, values: Mapping[str, Any]) -> Any:
    """Each value goes to every part that has its key, and to no other, so that one grid suits several kernels."""
    if not values:
        return tree
    tree = Kernel.expand(to_tree(tree))
    if not isinstance(tree, Mapping) or tree.get("type") is None:
        return tree  # Building it will say what is wrong.
    known = keys_of(Kernel.kind_named(tree["type"]))
    own = {key: value for key, value in values.items() if key in known}
    keys = {**tree, **own}
    if "gamma" in own:
        keys.pop("length_scale", None)  # It says the same.
    if "kernel" in keys:
        keys["kernel"] = overridden(keys["kernel"], values)
    if isinstance(keys.get("terms"), list):
        keys["terms"] = [overridden(term, values) for term in keys["terms"]]
    return keys

"""Configs: read from YAML, changed by flags, then typed and checked."""

from kernelcli.config.draft import Draft
from kernelcli.config.settings import Choice, Config

__all__ = ["Choice", "Config", "Draft"]

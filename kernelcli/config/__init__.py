"""Configs: read from YAML, changed by flags, then typed and checked."""

from kernelcli.config.draft import Draft
from kernelcli.config.settings import Config

__all__ = ["Config", "Draft"]

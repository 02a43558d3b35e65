"""The one step that reads the data and chooses whatever a config leaves out. See docs/defaults.md."""

from kernelcli.experiment.defaults.chooser import Chooser, Purpose, load_data

__all__ = ["Chooser", "Purpose", "load_data"]

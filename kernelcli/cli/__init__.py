"""The command line. This file is the process's entry, so it imports next to nothing."""

import os
import signal
import sys


def main() -> None:
    # Dying by the signal is instant even inside compiled code, and stops a calling shell loop too.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from kernelcli.cli.app import INTERRUPTED, run

    code = run(sys.argv[1:])
    if code == INTERRUPTED and os.name == "posix":
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    sys.exit(code)

"""The command line. This file is the process's entry, so it imports next to nothing."""

import gc
import os
import signal
import sys


def main() -> None:
    # Dying by the signal is instant even inside compiled code, and stops a calling shell loop too.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(50_000)  # Imports make many objects and no garbage.
    from kernelcli.cli.app import INTERRUPTED, run

    code = run(sys.argv[1:])
    if code == INTERRUPTED and os.name == "posix":
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    gc.freeze()  # Spares the interpreter a last collection.
    sys.exit(code)

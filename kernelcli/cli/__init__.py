"""The command line. This file is the process's entry, so it imports next to nothing."""

import gc
import os
import signal
import sys

from kernelcli import host, signals


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if os.getpid() == 1:  # A container's first process gets only the signals that it handles.
        signals.catch_endings()
    # BLAS knows of no quota, and starts its threads on import.
    if host.usable_cores() < host.visible_cores():
        os.environ["OMP_NUM_THREADS"] = str(host.available_threads())
    gc.set_threshold(50_000)  # Imports make many objects and no garbage.
    from kernelcli.cli.app import INTERRUPTED, run

    code = run(sys.argv[1:])
    if code == INTERRUPTED:
        signals.end_by(signal.SIGINT)
    gc.freeze()  # Spares the interpreter a last collection.
    sys.exit(code)

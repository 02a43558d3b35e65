from kernelcli.cli.job import running
from kernelcli.cli.options import OutputFlags
from kernelcli.report.screens.info import info_document, info_view


def info(*, output: OutputFlags) -> None:
    """Show the version, the core in use, and the kernels, models and built-in data sets.

    \b
    Example: kernelcli info --get backend
    """
    with running(output) as job:
        document = info_document()
        job.show(lambda: document, lambda: info_view(document))

from kernelcli.cli.flags import OutputFlags
from kernelcli.cli.job import running
from kernelcli.report.documents.info import info_document
from kernelcli.report.screens.info import info_screen


def info(*, output: OutputFlags) -> None:
    """Show the version, the core in use, and the kernels, models and built-in data sets.

    Example: kernelcli info --get backend
    """
    with running(output) as job:
        document = info_document()
        job.show(lambda: document, lambda: info_screen(document))

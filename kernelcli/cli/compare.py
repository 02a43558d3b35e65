from typing import Annotated

from kernelcli.cli import options
from kernelcli.cli.flags import ResourceFlags, SettingFlags, TableFlags
from kernelcli.cli.job import exit_unless_converged, guard_files, running
from kernelcli.cli.options import DATA, MODEL, option
from kernelcli.cli.searching import SearchFlags
from kernelcli.cli.standings import present_comparison
from kernelcli.cli.unused import TEST_FILE, refuse_unused
from kernelcli.config import Draft
from kernelcli.errors import InputError
from kernelcli.input_file import keeping_pipes
from kernelcli.sweep.comparison.entrants import line_up
from kernelcli.sweep.comparison.running import Contest

Several = list[str] | None


def compare(
    *,
    path: options.ConfigPath = None,
    datasets: Annotated[
        Several, option("--dataset DATA", "A file or a built-in set; repeatable.", DATA)
    ] = None,
    kernels: Annotated[
        Several, option("--kernel KERNEL", "A kernel to tune and score; repeatable.", MODEL)
    ] = None,
    models: Annotated[
        Several, option("--model TYPE", "A machine to pair with each kernel; repeatable.", MODEL)
    ] = None,
    flags: SettingFlags,
    search_flags: SearchFlags,
    plot: options.Plot = None,
    output: TableFlags,
    resource_flags: ResourceFlags,
) -> None:
    """Tune methods and score them on shared folds of several data sets, and test the gaps.

    CONFIG may list them under `compare`. --cv gives the outer folds.

    Example: kernelcli compare --dataset iris --kernel linear --kernel rbf
    """
    with running(output) as job, keeping_pipes():
        base = Draft({}) if path is None else Draft.read(path)
        resources = resource_flags.resources()
        shard = search_flags.part()
        lineup = line_up(
            base, vars(flags), datasets or [], kernels or [], models or [], search_flags.grid or []
        )
        for entrant in lineup.entrants:
            refuse_unused(entrant.draft, ["sweep.nested"], "a comparison is nested already, by --cv")
            refuse_unused(entrant.draft, TEST_FILE, "a comparison scores on its outer folds")
        configs = [entrant.cells[0].config for entrant in lineup.entrants]
        if path == "-" and any(config.dataset.train == "-" for config in configs):
            raise InputError("the config and the data cannot both come from stdin; put one in a file")
        files = [file for config in configs for file in config.files()]
        guard_files({"--plot": plot, "--journal": search_flags.journal}, path, *files)

        contest = Contest(lineup, resources, search_flags.ledger(job), job.search_stage, shard)
        with search_flags.executor(resources) as execute:
            comparison = contest.run(execute)
        present_comparison(job, comparison, plot)
    exit_unless_converged(comparison.status)

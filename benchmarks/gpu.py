"""Fits, predictions and a sweep on the GPU, after a warm-up and with transfers included.

benchmarks/check-gpu runs the GPU's tests first, and then this.
"""

from common import best_time, data_file
from problems import PROBLEMS, timed

from kernelcli.backends.gpu import open_device
from kernelcli.config import Draft
from kernelcli.errors import collect_warnings
from kernelcli.resources import Resources
from kernelcli.sweep.executors import locally
from kernelcli.sweep.grid import expand
from kernelcli.sweep.search import Search

CPU_CELLS = 6


def sweep(resources, samples=None):
    """Seconds for the default sweep on a9a, or for a seeded sample of its cells; there is no refit."""
    search = Search(
        expand(Draft({"dataset": data_file("a9a.gz"), "sweep": {"samples": samples}})), resources, None
    )
    return best_time(lambda: search.run(locally(resources), shard=(1, 1)), repeats=1)[0]


if __name__ == "__main__":
    on_gpu, on_cpu = Resources(2, device=open_device()), Resources(2)
    print(on_gpu.device.name)
    timed(PROBLEMS["svmguide1"](), on_gpu)
    for name in ("fashion-60k", "letter", "a9a"):
        problem = PROBLEMS[name]()
        for title, resources in (("gpu", on_gpu), ("cpu", on_cpu)):
            fit, predict, accuracy, _ = timed(problem, resources)
            print(
                f"{name:12} {title}  fit {fit:7.3f} s  predict {predict:6.3f} s  {accuracy:.2%}", flush=True
            )
    with collect_warnings():
        whole, part = sweep(on_gpu), sweep(on_cpu, CPU_CELLS)
    ratio = part * 110 / CPU_CELLS / whole
    print(
        f"a9a sweep: 110 cells in {whole:.1f} s on the GPU, {CPU_CELLS} in {part:.1f} s on 2 threads: {ratio:.0f}x"
    )

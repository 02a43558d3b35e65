"""A kernel of your own for the command line:

kernelcli train --dataset data/sites.fasta --plugin examples/prefix_kernel.py --kernel 'prefix(decay=0.8)'
"""

import kernelcli


class Prefix(kernelcli.CustomKernel):
    """Σ decayⁿ over the prefixes that two strings share"""

    takes = "strings"
    decay: float = 0.5

    def matrix(self, x, z):
        return [[self.value(a, b) for b in z] for a in x]

    def value(self, a, b):
        return sum(self.decay**n for n in range(min(len(a), len(b))) if a[: n + 1] == b[: n + 1])

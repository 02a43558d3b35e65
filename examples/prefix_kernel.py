"""A kernel of your own for the command line:

kernelcli train --dataset data/sites.fasta --plugin examples/prefix_kernel.py --kernel 'prefix(decay=0.8)'
"""

from os.path import commonprefix

import kernelcli


class Prefix(kernelcli.CustomKernel):
    """Σ decayⁿ over the prefixes that two strings share"""

    takes = "strings"
    decay: float = 0.5

    def matrix(self, x, z):
        return [[sum(self.decay**n for n in range(len(commonprefix([a, b])))) for b in z] for a in x]

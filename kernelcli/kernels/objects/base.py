"""What the kernels on objects share. Each sees only the block of features that its encoder makes of one column."""

from typing import Annotated, ClassVar

from kernelcli.arrays import Floats, Matrix, to_dense
from kernelcli.kernels import features
from kernelcli.kernels.base import Kernel
from kernelcli.kernels.vectors.dot import DotProduct
from kernelcli.objects.column import Kind
from kernelcli.objects.encoder import Encoder
from kernelcli.objects.request import Request
from kernelcli.schema import about

CaseSensitive = Annotated[bool, about("Tell capitals from small letters.")]


class ObjectKernel(Kernel, frozen=True, kw_only=True):
    """To add one, subclass this with `suits`, an `encoder` and a `formula` on the encoder's features."""

    # The kinds of column that it finds by itself.
    suits: ClassVar[tuple[Kind, ...]]

    @property
    def encoder(self) -> Encoder:
        raise NotImplementedError

    @property
    def psd(self) -> bool:
        return True

    @property
    def request(self) -> Request | None:
        return Request(self.name, self.columns[0] if self.columns else None, self.suits, self.encoder)


class CountingKernel(ObjectKernel, DotProduct, frozen=True, kw_only=True):
    """The dot product of its encoder's counts."""

    # Whether its block ends with a feature for the terms that training lacks, which is no part of Φ.
    counts_unseen: ClassVar[bool] = True

    @property
    def is_plainly_linear(self) -> bool:
        return self._block is None or self._block.is_whole

    def _feature_map(self, width: int, order: int | None) -> features.FeatureMap:
        terms = width - self.counts_unseen

        def build(x: Matrix) -> Floats:
            return to_dense(x)[:, :terms]

        return features.FeatureMap(terms, build, lambda names: list(names[:terms]))

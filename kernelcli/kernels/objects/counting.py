"""Kernels that count the words, k-mers or substructures that two objects share."""

from typing import Annotated, Any, ClassVar

from msgspec import Meta

from kernelcli.arrays import Floats
from kernelcli.kernels.objects.base import CaseSensitive, CountingKernel, ObjectKernel
from kernelcli.kernels.pairs import Pairs
from kernelcli.kernels.points import Points
from kernelcli.kernels.rounding import Rounding
from kernelcli.kernels.vectors.overlap import Tanimoto
from kernelcli.objects.encoder import Encoder
from kernelcli.objects.kmers import Kmers, PlacedKmers
from kernelcli.objects.molecules import MorganCounts
from kernelcli.objects.substructures import Paths, Subtrees
from kernelcli.objects.words import WordCounts
from kernelcli.schema import about

ReverseComplement = Annotated[bool, about("For DNA: add the value against the other strand.")]


class Words(CountingKernel, frozen=True, kw_only=True):
    """The cosine of two texts' TF-IDF vectors"""

    name: ClassVar = "words"
    suits: ClassVar = ("text",)
    counts_unseen: ClassVar = False
    ngrams: Annotated[int, Meta(ge=1, le=10), about("Count runs of 1 up to this many words.")] = 1
    idf: Annotated[bool, about("Weight a word by its rarity in the training rows.")] = True
    case_sensitive: CaseSensitive = False

    @property
    def encoder(self) -> Encoder:
        return WordCounts(ngrams=self.ngrams, idf=self.idf, case_sensitive=self.case_sensitive)

    def default_grid(self) -> dict[str, Any]:
        return {"ngrams": [1, 2]}


class Spectrum(CountingKernel, frozen=True, kw_only=True):
    """The dot product of two strings' k-mer counts (Leslie, Eskin and Noble)"""

    name: ClassVar = "spectrum"
    suits: ClassVar = ("text", "sequence")
    k: Annotated[int, Meta(ge=1, le=100), about("The letters in a k-mer.")] = 3
    case_sensitive: CaseSensitive = False
    reverse_complement: ReverseComplement = False

    @property
    def encoder(self) -> Encoder:
        return Kmers(k=self.k, case_sensitive=self.case_sensitive, reverse_complement=self.reverse_complement)

    def default_grid(self) -> dict[str, Any]:
        return {"k": [2, 3, 4, 5, 6]}


class WeightedDegree(CountingKernel, frozen=True, kw_only=True):
    """Σ βₖ × the k-mers that match at the same place, βₖ = 2(degree−k+1)/(degree·(degree+1)) (Rätsch and Sonnenburg)"""

    name: ClassVar = "weighted_degree"
    suits: ClassVar = ("sequence",)
    degree: Annotated[int, Meta(ge=1, le=50), about("The longest k-mer.")] = 3
    case_sensitive: CaseSensitive = False

    @property
    def encoder(self) -> Encoder:
        return PlacedKmers(degree=self.degree, case_sensitive=self.case_sensitive)

    def default_grid(self) -> dict[str, Any]:
        return {"degree": [1, 3, 6]}


class Morgan(ObjectKernel, frozen=True, kw_only=True):
    """minmax on two molecules' Morgan count fingerprints, from RDKit"""

    name: ClassVar = "morgan"
    suits: ClassVar = ("smiles",)
    reads: ClassVar = ("dot",)
    radius: Annotated[
        int, Meta(ge=0, le=10), about("The bonds from an atom to the edge of its environment.")
    ] = 2
    bits: Annotated[int, Meta(ge=1, lt=2**32), about("The length of the fingerprint.")] = 2048

    @property
    def encoder(self) -> Encoder:
        return MorganCounts(radius=self.radius, bits=self.bits)

    def default_grid(self) -> dict[str, Any]:
        return {"radius": [1, 2, 3]}

    def formula(self, pairs: Pairs) -> Floats:
        return Tanimoto().formula(pairs)  # On counts written in unary, it is minmax.

    def _rounding(self, points: Points) -> Rounding:
        return Tanimoto().rounding(points)


class WeisfeilerLehman(CountingKernel, frozen=True, kw_only=True):
    """Products of two graphs' label histograms, summed over rounds of relabelling (Shervashidze and others)"""

    name: ClassVar = "weisfeiler_lehman"
    suits: ClassVar = ("graph",)
    rounds: Annotated[int, Meta(ge=0, le=50), about("How often a node's label takes in its neighbours'.")] = 5

    @property
    def encoder(self) -> Encoder:
        return Subtrees(rounds=self.rounds)

    def default_grid(self) -> dict[str, Any]:
        return {"rounds": [1, 2, 3, 5]}


class ShortestPath(CountingKernel, frozen=True, kw_only=True):
    """The dot product of two graphs' counts of (label, label, distance) (Borgwardt and Kriegel)"""

    name: ClassVar = "shortest_path"
    suits: ClassVar = ("graph",)

    @property
    def encoder(self) -> Encoder:
        return Paths()

"""Morgan count fingerprints of SMILES, by RDKit."""

from collections import Counter, defaultdict
from typing import Any, ClassVar

import numpy as np

from kernelcli.errors import missing_extra
from kernelcli.limits import MAX_SMILES_LENGTH
from kernelcli.objects.column import ObjectColumn
from kernelcli.objects.encoder import Encoder
from kernelcli.objects.vocabulary import Counts, Vocabulary, as_strings, sparse_sums
from kernelcli.wording import quoted

_COUNT_BITS = 24
_MOST_FRAGMENTS_NAMED = 2


class MorganCounts(Encoder, frozen=True, kw_only=True, tag="morgan"):
    """A count of c in a bit sets the terms (bit, 1) to (bit, c). Dot products are then sums of minima.

    A bit is named by the commonest of the atom environments that fold onto it.
    """

    noun: ClassVar = "substructure"
    radius: int
    bits: int

    def _count(self, column: ObjectColumn) -> Counts:
        try:
            from rdkit import rdBase
            from rdkit.Chem import rdFingerprintGenerator
        except ImportError:
            raise missing_extra("the morgan kernel", "rdkit", "chem") from None

        column.check_sizes(MAX_SMILES_LENGTH, "morgan")
        generator = rdFingerprintGenerator.GetMorganGenerator(radius=self.radius)
        fragments: dict[int, str] = {}
        uses: Counter[int] = Counter()
        keys: list[int] = []
        ends = []
        with rdBase.BlockLogs():
            for index in range(len(column)):
                molecule = _parsed(column, index)
                details = rdFingerprintGenerator.AdditionalOutput()
                details.AllocateBitInfoMap()
                generator.GetSparseCountFingerprint(molecule, additionalOutput=details)
                counts: Counter[int] = Counter()
                for environment, centres in details.GetBitInfoMap().items():
                    counts[environment % self.bits] += len(centres)
                    uses[environment] += 1
                    if environment not in fragments:
                        fragments[environment] = _fragment(molecule, *centres[0])
                keys += [(bit << _COUNT_BITS) + at for bit, count in counts.items() for at in range(count)]
                ends.append(len(keys))

        named = defaultdict(list)
        for environment, _ in uses.most_common():
            named[environment % self.bits].append(fragments[environment])
        used, terms = np.unique(np.array(keys, np.int64), return_inverse=True)
        spellings = as_strings([_either(named[key >> _COUNT_BITS]) for key in used.tolist()])
        rows = np.repeat(np.arange(len(column)), np.diff(ends, prepend=0))
        return Counts(
            sparse_sums(rows, terms, None, (len(column), len(used))), Vocabulary.of(used, spellings)
        )

    def name(self, vocabulary: Vocabulary, term: int) -> str:
        count = vocabulary.keys[term] % 2**_COUNT_BITS + 1
        return self.family(vocabulary, term) + (f" ×{count}" if count > 1 else "")

    def family(self, vocabulary: Vocabulary, term: int) -> str:
        return super().name(vocabulary, term)


def _parsed(column: ObjectColumn, index: int) -> Any:
    from rdkit import Chem

    smiles = column.strings[index]
    rules: Any = Chem.SmilesParserParams()
    rules.parseName = False  # Or "C C" would be methane, named C.
    is_plain = smiles.isascii()  # RDKit drops other characters from the ends in silence.
    if is_plain and (molecule := Chem.MolFromSmiles(smiles, rules)) is not None:
        return molecule
    rules.sanitize = False
    unchecked = Chem.MolFromSmiles(smiles, rules) if is_plain else None
    problems = () if unchecked is None else Chem.DetectChemistryProblems(unchecked)
    cause = f" ({problems[0].Message().strip()})" if problems else ""
    raise column.refusal(
        index, f"{quoted(smiles)} is not valid SMILES{cause}; correct it, or leave the row out"
    )


def _fragment(molecule: Any, atom: int, radius: int) -> str:
    """The SMILES of the atoms within `radius` bonds, starting from the central one."""
    from rdkit import Chem

    if len(members := Chem.GetMolFrags(molecule)) > 1:
        # RDKit can start from a given atom only in a connected molecule, which a salt or a mixture is not.
        part = next(at for at, atoms in enumerate(members) if atom in atoms)
        molecule = Chem.GetMolFrags(molecule, asMols=True, sanitizeFrags=False)[part]
        atom = members[part].index(atom)
    bonds = list(Chem.FindAtomEnvironmentOfRadiusN(molecule, radius, atom))
    atoms = {atom}
    for bond in map(molecule.GetBondWithIdx, bonds):
        atoms |= {bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()}
    return Chem.MolFragmentToSmiles(
        molecule, list(atoms), bonds or None, rootedAtAtom=atom, isomericSmiles=False, allHsExplicit=not bonds
    )


def _either(fragments: list[str]) -> str:
    fragments = list(dict.fromkeys(fragments))
    shown = " or ".join(fragments[:_MOST_FRAGMENTS_NAMED])
    return shown + (" or ..." if len(fragments) > _MOST_FRAGMENTS_NAMED else "")

"""Columns of molecules written as SMILES, and their Morgan count fingerprints and scaffolds, which RDKit computes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from kernelcli.objects.column import ColumnProfile, ObjectColumn
from kernelcli.objects.encoder import Encoder
from kernelcli.objects.vocabulary import Counts, Vocabulary, as_strings, sparse_sums
from kernelcli.system.arrays import Bools
from kernelcli.system.errors import import_extra, warn
from kernelcli.system.limits import MAX_SMILES_LENGTH
from kernelcli.system.wording import quoted

_COUNT_BITS = 24
_MAX_FRAGMENTS_NAMED = 2
_SMILES = r"(?:\[[^\]\s]+\]|Br|Cl|[BCNOPSFIbcnops*()=#$:/\\.%\-0-9])+"
# A branch, a multiple bond, a closed aromatic ring or a bracketed atom. Codes such as B12 and n1 also match _SMILES,
# but lack these.
_SMILES_SIGN = r"[CNO][(=#]|[cn]1.*[A-Za-z\]][-=:]?\d*1|\[\w"
_BRACKETED_ATOM = r"\[\d*(?:[A-Z][a-z]?|[bcnops*]|se|as|te)@*(?:H\d?)?(?:[+-]+\d?)?(?::\d+)?\]"


def may_be_smiles(cell: str) -> bool:
    """Return whether a cell is made of the tokens of SMILES and starts with an atom. It need not be valid."""
    return bool(re.fullmatch(_SMILES, cell)) and (cell[0].isalpha() or cell[0] in "[*")


def _is_well_formed(cell: str) -> bool:
    """Return whether a cell may be SMILES, has only atoms in brackets, and closes all its branches and rings."""
    if not may_be_smiles(cell):
        return False
    bare = re.sub(_BRACKETED_ATOM, "*", cell)
    rings = Counter(re.findall(r"%\d\d|\d", bare))
    return (
        not re.search(r"\[|[-=#$:/\\.]$|[(.]\d", bare)
        and bare.count("(") == bare.count(")")
        and all(count % 2 == 0 for count in rings.values())
    )


class MoleculeColumn(ObjectColumn):
    """Molecules, written as SMILES."""

    kind = "smiles"
    plural = "SMILES"
    kernels = ("morgan({})", "morgan(radius=1, {})")
    priority = 3
    outranks = ("text", "string")

    @classmethod
    def recognises(cls, profile: ColumnProfile) -> bool:
        if "smiles" in profile.name.casefold():
            return True
        has_sign = re.compile(_SMILES_SIGN).search
        if profile.share(re.compile(_SMILES).fullmatch) >= 0.9:
            return profile.share(has_sign) >= 0.25
        # Many other cells may mean a column of codes, of which some only happen to use the letters of SMILES.
        share = profile.share(_is_well_formed)
        return (
            share >= 2 / 3
            and profile.share(lambda cell: has_sign(cell) and _is_well_formed(cell)) >= share / 4
        )

    def warn_of_ignored_case(self, name: str) -> None:
        warn(
            f"{quoted(name)} holds SMILES, where letter case tells benzene from cyclohexane, and the "
            "kernel ignores case; give it case_sensitive=true, or use morgan"
        )


class MorganCounts(Encoder, frozen=True, kw_only=True, tag="morgan"):
    """Morgan count fingerprints, written in unary so that a dot product is a sum of minima.

    A count of c in a bit sets the terms (bit, 1) to (bit, c). A bit is named after the commonest of the atom
    environments that fold onto it.
    """

    noun: ClassVar = "substructure"
    radius: int
    bits: int
    chirality: bool = False  # Older model files lack this field.

    def check_sizes(self, column: ObjectColumn) -> None:
        column.check_sizes(MAX_SMILES_LENGTH, "morgan")

    def _count(self, column: ObjectColumn) -> Counts:
        fingerprints = import_extra("rdkit.Chem.rdFingerprintGenerator", "the morgan kernel", "chem")
        generator = fingerprints.GetMorganGenerator(radius=self.radius, includeChirality=self.chirality)
        fragments: dict[int, str] = {}
        uses: Counter[int] = Counter()
        keys: list[int] = []
        ends = []
        with _without_logs():
            for smiles, molecule in zip(column.items, _molecules(column), strict=True):
                is_stereo = self.chirality and any(mark in smiles for mark in "@/\\")
                details = fingerprints.AdditionalOutput()
                details.AllocateBitInfoMap()
                generator.GetSparseCountFingerprint(molecule, additionalOutput=details)
                counts: Counter[int] = Counter()
                for environment, centres in details.GetBitInfoMap().items():
                    counts[environment % self.bits] += len(centres)
                    uses[environment] += 1
                    if environment not in fragments:
                        atom, radius = centres[0]
                        fragments[environment] = _fragment(molecule, atom, radius, is_stereo)
                keys += [(bit << _COUNT_BITS) + at for bit, count in counts.items() for at in range(count)]
                ends.append(len(keys))

        named = defaultdict(list)
        for environment, _ in uses.most_common():
            named[environment % self.bits].append(fragments[environment])
        used, terms = np.unique(np.array(keys, np.int64), return_inverse=True)
        spellings = as_strings([_bit_name(named[key >> _COUNT_BITS]) for key in used.tolist()])
        rows = np.repeat(np.arange(len(column)), np.diff(ends, prepend=0))
        return Counts(
            sparse_sums(rows, terms, None, (len(column), len(used))), Vocabulary.of(used, spellings)
        )

    def _estimate_bytes(self, column: ObjectColumn) -> float:
        return 70 * (self.radius + 1) * float(column.sizes.sum())

    def name(self, vocabulary: Vocabulary, term: int) -> str:
        count = vocabulary.keys[term] % 2**_COUNT_BITS + 1
        return self.family(vocabulary, term) + (f" ×{count}" if count > 1 else "")

    def explain_size(self, vocabulary: Vocabulary) -> str:
        n_bits = len(np.unique(vocabulary.keys >> _COUNT_BITS))
        return (
            f"{n_bits:,} of the {self.bits:,} fingerprint bits are in use, and {len(vocabulary) - n_bits:,} "
            "more features mark that a bit occurs at least twice, three times, and so on"
        )

    def family(self, vocabulary: Vocabulary, term: int) -> str:
        return super().name(vocabulary, term)


def invalid_smiles(column: ObjectColumn) -> Bools:
    """Return which items are too long, or are no molecule to RDKit. An empty string is valid, and has no atoms."""
    with _without_logs():
        for smiles in column.items:
            if smiles not in column.parsed:
                molecule = _parse(smiles) if len(smiles) <= MAX_SMILES_LENGTH else None
                # RDKit's binary form is far smaller than a molecule, and is read ten times as fast as SMILES.
                column.parsed[smiles] = None if molecule is None else molecule.ToBinary()
    return np.array([column.parsed[smiles] is None for smiles in column.items], np.bool_)


def why_invalid(smiles: str) -> str:
    """Return a message that says that this is not valid SMILES, with the cause if one is known."""
    from rdkit import Chem

    if len(smiles) > MAX_SMILES_LENGTH:
        return f"the SMILES has {len(smiles):,} characters, and the limit is {MAX_SMILES_LENGTH:,}"
    with _without_logs():
        unchecked = _parse(smiles, sanitize=False)
        problems = () if unchecked is None else Chem.DetectChemistryProblems(unchecked)
    cause = f" ({problems[0].Message().strip()})" if problems else ""
    return f"{quoted(smiles)} is not valid SMILES{cause}"


def scaffolds_of(column: ObjectColumn) -> list[str]:
    """Return the SMILES of each molecule's Bemis–Murcko scaffold, without stereochemistry, or "" if it has no ring."""
    from rdkit import Chem
    from rdkit.Chem.Scaffolds.MurckoScaffold import GetScaffoldForMol

    with _without_logs():
        return [
            Chem.MolToSmiles(GetScaffoldForMol(each), isomericSmiles=False) for each in _molecules(column)
        ]


def _without_logs() -> Any:
    """Return a context in which RDKit prints nothing, or raise an error if RDKit is not installed."""
    return import_extra("rdkit", "reading SMILES as molecules", "chem").rdBase.BlockLogs()


def _molecules(column: ObjectColumn) -> Iterator[Any]:
    """Yield the RDKit molecule of each item, or raise an error that names the row of an invalid one."""
    from rdkit import Chem

    for index, smiles in enumerate(column.items):
        binary = column.parsed.get(smiles)
        molecule = Chem.Mol(binary) if binary else _parse(smiles)
        if molecule is None:
            raise column.error_at(index, f"{why_invalid(smiles)}; correct it, or leave the row out")
        yield molecule


def _parse(smiles: str, sanitize: bool = True) -> Any:
    """Return the RDKit molecule, or None if the SMILES is not valid."""
    from rdkit import Chem

    rules: Any = Chem.SmilesParserParams()
    rules.parseName = False  # Otherwise "C C" would be read as methane with the name C.
    rules.sanitize = sanitize
    # RDKit silently drops other characters from the ends.
    return Chem.MolFromSmiles(smiles, rules) if smiles.isascii() else None


def _fragment(molecule: Any, atom: int, radius: int, chirality: bool) -> str:
    """Return the SMILES of the atoms within `radius` bonds of `atom`, written starting from that atom."""
    from rdkit import Chem

    if chirality and radius:
        Chem.AssignStereochemistry(molecule)  # The binary form does not keep the R and S labels.
    if len(members := Chem.GetMolFrags(molecule)) > 1:
        # RDKit can start from a given atom only in a connected molecule, which a salt or a mixture is not.
        part = next(at for at, atoms in enumerate(members) if atom in atoms)
        molecule = Chem.GetMolFrags(molecule, asMols=True, sanitizeFrags=False)[part]
        atom = members[part].index(atom)
    bonds = list(Chem.FindAtomEnvironmentOfRadiusN(molecule, radius, atom))
    atoms = {atom}
    for bond in map(molecule.GetBondWithIdx, bonds):
        atoms |= {bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()}
    fragment = Chem.MolFragmentToSmiles(
        molecule, list(atoms), bonds or None, rootedAtAtom=atom, isomericSmiles=False, allHsExplicit=not bonds
    )
    marks = _stereo_marks(molecule, atom, bonds) if chirality and bonds else ""
    return f"{fragment} ({marks})" if marks else fragment


def _stereo_marks(molecule: Any, atom: int, bonds: list[int]) -> str:
    """Return R or S for a chiral centre `atom`, and E or Z for each such double bond among `bonds`.

    A fragment's SMILES cannot show these, because the atoms that decide them may lie outside the fragment.
    """
    centre = molecule.GetAtomWithIdx(atom)
    marks = [centre.GetProp("_CIPCode")] if centre.HasProp("_CIPCode") else []
    stereos = (molecule.GetBondWithIdx(bond).GetStereo().name for bond in bonds)
    return ",".join(marks + [name.removeprefix("STEREO") for name in stereos if name != "STEREONONE"])


def _bit_name(fragments: list[str]) -> str:
    """Name a bit after the first few distinct fragments that fold onto it."""
    fragments = list(dict.fromkeys(fragments))
    shown = " or ".join(fragments[:_MAX_FRAGMENTS_NAMED])
    return shown + (" or ..." if len(fragments) > _MAX_FRAGMENTS_NAMED else "")

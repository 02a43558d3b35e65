"""Sizes past which input is refused at once. Each is far above real use; docs/data.md lists them."""

from kernelcli.arrays import format_bytes
from kernelcli.errors import InputError

MAX_LINE_BYTES = 64_000_000
MAX_COLUMNS = 1_000_000
MAX_FEATURE_INDEX = 100_000_000
MAX_SPARSE_SIZE = 2**31 - 1  # Columns, and stored entries: the core counts them in 32 bits.
MAX_GENERATED_ROWS = 20_000_000
MAX_UNPACKED_BYTES = 16_000_000_000

# Of one object. The cost of a pair under gapped or subsequence, and of all shortest paths, grows as a square.
MAX_TEXT_LENGTH = 1_000_000
MAX_ALIGNED_LENGTH = 100_000
MAX_COMPARED_LENGTH = 10_000
MAX_SMILES_LENGTH = 5_000
MAX_PATH_NODES = 5_000

# Real data packs about tenfold, so a large file that packs far better than that is a bomb.
ALWAYS_UNPACKED_BYTES = 256_000_000
MAX_PACKING_RATIO = 200


def check_unpacked_size(origin: str, unpacked: int, packed: int) -> None:
    limit = min(MAX_UNPACKED_BYTES, max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * packed))
    if unpacked > limit:
        raise InputError(
            f"{origin}: unpacks to more than {format_bytes(limit)}, the limit for a compressed file of "
            f"{format_bytes(packed)}; if you trust it, store it uncompressed"
        )


def check_sparse_size(columns: int, entries: int) -> None:
    if max(columns, entries) > MAX_SPARSE_SIZE:
        raise InputError(
            f"the sparse data has {columns:,} columns and {entries:,} stored entries; "
            f"the limit for each is {MAX_SPARSE_SIZE:,}"
        )

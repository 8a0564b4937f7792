"""Seeds that depend on the identity of a computation, not on its order or its worker."""

from hashlib import sha256


def derive_seed(*identity: object) -> int:
    """Return a 31-bit seed from the ``repr`` of the study's seed and the names of a computation."""
    return int.from_bytes(sha256(repr(identity).encode()).digest()[:4]) >> 1

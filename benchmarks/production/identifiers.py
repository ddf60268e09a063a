"""Random identifiers in the forms that Kubernetes and AWS use."""

import uuid
from random import Random


def uid(rng: Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def name_suffix(rng: Random, length: int) -> str:
    """Return a suffix in the alphabet of generated names and template hashes."""
    return "".join(rng.choice("bcdfghjklmnpqrstvwxz2456789") for _ in range(length))


def hex_digits(rng: Random, length: int) -> str:
    return f"{rng.getrandbits(4 * length):0{length}x}"


def timestamp(rng: Random) -> str:
    day, hour, minute, second = rng.randint(1, 30), rng.randrange(24), rng.randrange(60), rng.randrange(60)
    return f"2026-12-{day:02}T{hour:02}:{minute:02}:{second:02}Z"

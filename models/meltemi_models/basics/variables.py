"""What a variable's name says: `quantity[_HEIGHTm][_label]`."""

import re
from dataclasses import dataclass
from functools import lru_cache

from meltemi_models.basics.kinds import TARGETS
from meltemi_models.basics.quantities import LIMITS, OTHER, QUANTITIES, Quantity

_NAME = re.compile(rf"({'|'.join(QUANTITIES)})(?:_([0-9]{{1,4}})m)?(?:_(.+))?")


@dataclass(frozen=True)
class Variable:
    quantity: Quantity
    height: int | None = None
    label: str = ""


@lru_cache(maxsize=4096)
def variable(name: str) -> Variable:
    """
    >>> parsed = variable("wind_u_100m_s3")
    >>> parsed.quantity.name, parsed.height, parsed.label
    ('wind_u', 100, 's3')
    """
    if match := _NAME.fullmatch(name):
        quantity, height, label = match.groups()
        return Variable(QUANTITIES[quantity], int(height) if height else None, label or "")
    return Variable(TARGETS.get(name) or LIMITS.get(name, OTHER))


def unlabelled(name: str) -> str:
    """For a text that may be read with a key that cannot see the station that the label names."""
    return name.removesuffix(f"_{variable(name).label}")


def is_pumping(name: str) -> bool:
    return variable(name).quantity.name == "pumping"

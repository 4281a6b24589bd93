"""What can go wrong with a request or a command, one type for each cause."""

from collections.abc import Sequence
from typing import TypedDict

MOST_ERRORS = 20


class Fault(TypedDict):
    row: int | None
    field: str | None
    message: str


class Problem(Exception):
    """`detail` says what is wrong and what to do."""

    status = 500

    def __init__(self, detail: str, errors: Sequence[Fault] = ()) -> None:
        super().__init__(detail)
        self.detail, self.errors = detail, list(errors[:MOST_ERRORS])


class Unauthorized(Problem):
    status = 401


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class TooLarge(Problem):
    status = 413


class Unsupported(Problem):
    status = 415


class Invalid(Problem):
    status = 422

    @staticmethod
    def field(name: str, message: str) -> "Invalid":
        return Invalid.listing([Fault(row=None, field=name, message=message)])

    @staticmethod
    def listing(faults: Sequence[Fault], advice: str = "") -> "Invalid":
        """Its detail spells out the first fault."""
        first = faults[0]
        place = ", ".join(filter(None, (f"row {first['row']}" if first["row"] else None, first["field"])))
        detail = f"{place}: {first['message']}" if place else first["message"]
        return Invalid(f"{detail}. {advice}" if advice else detail, faults)


class TooMany(Problem):
    status = 429


class CannotStart(Problem):
    """The settings and the database do not belong together."""

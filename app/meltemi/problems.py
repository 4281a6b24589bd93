"""What can go wrong with a request or a command, one type for each cause."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

MAX_ERRORS = 20


class Choice(TypedDict):
    """An option of the request that would settle a doubt."""

    option: str
    value: str
    label: str


class Fault(TypedDict):
    row: int | None
    field: str | None
    message: str
    question: NotRequired[str]
    choices: NotRequired[list[Choice]]


class Problem(Exception):
    """`detail` says what is wrong and what to do."""

    status = 500

    def __init__(self, detail: str, errors: Sequence[Fault] = ()) -> None:
        super().__init__(detail)
        self.detail, self.errors = detail, list(errors[:MAX_ERRORS])


class Unauthorized(Problem):
    status = 401


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class PreconditionFailed(Problem):
    status = 412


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
    def doubt(fault: Fault, question: str, option: str, answers: Mapping[str, str]) -> "Invalid":
        """`answers` has a label for each value of the option, so that a page can ask in place of the message."""
        choices = [Choice(option=option, value=value, label=label) for value, label in answers.items()]
        return Invalid.listing([fault | {"question": question, "choices": choices} if choices else fault])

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

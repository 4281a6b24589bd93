"""How to read a file, where the file cannot say; and how much is read at most."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from meltemi.reader.zones import zone_of_option
from meltemi_models.site import Line, Resolution

MAX_BYTES = 64 * 2**20
MAX_EXPANDED_BYTES = 256 * 2**20
MAX_VALUES = 5_000_000
MAX_CELLS = 4 * MAX_VALUES
MAX_COLUMNS = 500
SCRIPTS = {
    "cp1252": "Western European", "cp1250": "Central European", "cp1253": "Greek", "cp1251": "Cyrillic",
    "cp1254": "Turkish",
}  # fmt: skip


def _text_encoding(name: str) -> str:
    try:
        b"ab".decode(name, errors="ignore")
        # These are ways of escaping, which can spell characters that no text may hold.
        if codecs.lookup(name).name in ("unicode-escape", "raw-unicode-escape", "utf-7", "punycode", "idna"):
            raise LookupError
    except (LookupError, UnicodeError):
        raise ValueError("is not a known text encoding, such as utf-8 or cp1253") from None
    return name


def _zone(text: str) -> str:
    zone_of_option(text)
    return text


Pair = Annotated[str, Field(pattern=r"^[^\x00]*:[^\x00]*$", max_length=300)]
Pairs = Annotated[list[Pair], Field(max_length=MAX_COLUMNS)]


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    timezone: Annotated[Line, AfterValidator(_zone)] | None = Field(
        None, description="The clock of times without an offset, such as Europe/Berlin or UTC-5"
    )
    label: Literal["start", "end"] | None = Field(None, description="Whether a time marks its interval's start or end")
    interval: Resolution | None = Field(None, description="How long each row or numbered period lasts, such as PT30M")
    dayfirst: bool | None = Field(None, description="Whether 01/02/2026 is the 1st of February")
    decimal: Literal["point", "comma"] | None = Field(None, description="The decimal mark; the other marks thousands")
    encoding: Annotated[Line, AfterValidator(_text_encoding)] | None = Field(
        None, description="If not UTF-8, UTF-16 or cp1252"
    )
    sheet: Line | None = Field(None, description="The sheet of a workbook that has several with data")
    where: Pairs = Field([], description="`COLUMN:VALUE`: read only the rows that match")
    column: Pairs = Field([], description="`THEIRS:OURS`: rename a column, or leave it out if OURS is empty")
    long: Pair | None = Field(None, description="`NAMES:VALUES`: the columns with each row's variable and its value")
    cumulative: list[Line] = Field([], max_length=MAX_COLUMNS, description="A column with a meter's running total")
    on_error: Literal["refuse", "skip"] = Field(
        "refuse", description="What a row that cannot be read does to the batch"
    )
    dry_run: bool = Field(False, description="Show how the rows would be read, and store nothing")

    @classmethod
    def of_query(cls, pairs: list[tuple[str, str]]) -> Self:
        repeated = {name: [value for key, value in pairs if key == name] for name in ("where", "column", "cumulative")}
        return cls.model_validate(dict(pairs) | repeated)

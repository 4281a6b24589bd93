"""How to read a file, where the file cannot say; and how much is read at most."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from meltemi_models.site import Line, Zone

MAX_BYTES = 64 * 2**20
MAX_EXPANDED_BYTES = 256 * 2**20
MAX_VALUES = 5_000_000
MAX_CELLS = 4 * MAX_VALUES
MAX_COLUMNS = 500


def _text_encoding(name: str) -> str:
    try:
        b"ab".decode(name, errors="ignore")
        # These are ways of escaping, which can spell characters that no text may hold.
        if codecs.lookup(name).name in ("unicode-escape", "raw-unicode-escape", "utf-7", "punycode", "idna"):
            raise LookupError
    except (LookupError, UnicodeError):
        raise ValueError("is not a known text encoding, such as utf-8 or cp1253") from None
    return name


Pairs = Annotated[
    list[Annotated[str, Field(pattern=r"^[^\x00]*:[^\x00]*$", max_length=300)]], Field(max_length=MAX_COLUMNS)
]


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    timezone: Zone | None = Field(None, description="The clock of times without an offset; default: the asset's")
    label: Literal["start", "end"] = Field("start", description="Whether a time marks its interval's start or end")
    dayfirst: bool | None = Field(None, description="Whether 01/02/2026 is the 1st of February")
    decimal: Literal["point", "comma"] | None = Field(None, description="The decimal mark; the other marks thousands")
    encoding: Annotated[Line, AfterValidator(_text_encoding)] | None = Field(
        None, description="If not UTF-8, UTF-16 or cp1252"
    )
    sheet: Line | None = Field(None, description="The sheet of a workbook that has several with data")
    where: Pairs = Field([], description="`COLUMN:VALUE`: read only the rows that match")
    column: Pairs = Field([], description="`THEIRS:OURS`: rename a column, or leave it out if OURS is empty")
    on_error: Literal["refuse", "skip"] = Field(
        "refuse", description="What a row that cannot be read does to the batch"
    )
    dry_run: bool = Field(False, description="Show how the rows would be read, and store nothing")

    @classmethod
    def of_query(cls, pairs: list[tuple[str, str]]) -> Self:
        repeated = {name: [value for key, value in pairs if key == name] for name in ("where", "column")}
        return cls.model_validate(dict(pairs) | repeated)

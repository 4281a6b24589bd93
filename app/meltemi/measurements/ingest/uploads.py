"""A request's body as bytes to read rows from."""

import io
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from meltemi.problems import Unsupported
from meltemi.reader.formats import GZIP, open_table, unzipped
from meltemi.reader.options import MAX_BYTES, ReadOptions
from meltemi.reader.table import Table


@dataclass(frozen=True)
class Upload:
    body: bytes
    encoded: bool
    media_type: str

    def content(self) -> bytes:
        return unzipped(self.body) if self.encoded or self.body.startswith(GZIP) else self.body

    def table(self, options: ReadOptions) -> Table:
        return open_table(io.BytesIO(self.content()), options, is_json=self.media_type == "application/json")


async def upload_of(request: Request) -> Upload:
    """A route takes this after its guard, so that only a caller with a key can send a large body."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if encoding not in ("identity", "gzip"):
        raise Unsupported("the only Content-Encoding that is read is gzip")
    if media_type.startswith("multipart/"):
        raise Unsupported("send the file itself as the body, not a form: with curl, --data-binary @FILE")
    request.state.max_bytes = MAX_BYTES
    return Upload(await request.body(), encoding == "gzip", media_type)


Uploaded = Annotated[Upload, Depends(upload_of)]
OPTION_DOCS = {
    "parameters": [
        {"name": name, "in": "query", "description": schema["description"], "schema": schema}
        for name, schema in ReadOptions.model_json_schema()["properties"].items()
    ]
}


def body_docs(example: list[dict[str, object]]) -> dict[str, object]:
    """Describes an upload in the API docs."""
    rows = {"type": "array", "items": {"type": "object"}}
    text = "\n".join(",".join(map(str, row)) for row in (example[0], *(row.values() for row in example)))
    content = {
        "application/json": {"schema": {"anyOf": [rows, {"type": "object"}]}, "example": example},
        "text/csv": {"schema": {"type": "string"}, "example": text},
        "application/octet-stream": {
            "schema": {"type": "string", "format": "binary", "description": "xlsx or Parquet"}
        },
    }
    return {"requestBody": {"required": True, "content": content}}

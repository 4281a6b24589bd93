from typing import Any

from pydantic import BaseModel, Field


class Points(BaseModel):
    points: list[dict[str, Any]] = Field(examples=[[{"time": "2026-07-15T10:00:00+03:00", "load": 412.3}]])


class Deleted(BaseModel):
    deleted: int

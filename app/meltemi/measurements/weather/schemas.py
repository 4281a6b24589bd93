from pydantic import BaseModel, Field


class Run(BaseModel):
    issued_at: str = Field(examples=["2026-07-14T09:00:00+03:00"])
    source: str | None = Field(description="The provider or weather model, if one was named")
    first: str = Field(description="The time of its first row")
    last: str
    variables: list[str] = Field(examples=[["humidity", "temperature"]])
    values: int


class DeletedRuns(BaseModel):
    deleted: int = Field(description="Runs that were deleted, or that lost a variable")
    values: int

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from meltemi.events.log import EventType
from meltemi.web import Body, Name
from meltemi.webhooks.addresses import checked_url


class WebhookRequest(Body):
    url: Annotated[str, Field(max_length=2000), AfterValidator(checked_url)] = Field(
        examples=["http://localhost:9000/meltemi"]
    )
    types: list[Literal[EventType, "*"]] = Field(
        min_length=1, max_length=100, description="`*` is all", examples=[["forecast.changed", "alert.raised"]]
    )
    assets: Annotated[list[Name], Field(min_length=1, max_length=10_000)] | None = Field(
        None, description="Default: all, and the events that are about no asset"
    )


class WebhookDelivery(BaseModel):
    event: int = Field(description="Its id")
    type: EventType
    asset: str | None
    time: str = Field(description="Of the event")
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    last_attempt_at: str | None
    next_attempt_at: str | None
    status_code: int | None = Field(description="Of the last answer")
    error: str | None


class Webhook(BaseModel):
    name: str
    url: str = Field(description="A password in it is shown as `***`, and kept if it is sent back so")
    types: list[str]
    assets: list[str] | None = Field(description="null for all. An asset that is deleted leaves the list")
    missing_assets: list[str] = Field(description="Those of `assets` that do not exist yet")
    created_at: str
    disabled: str | None = Field(description="Why it is off. Saving it again turns it on")
    pending: int = Field(description="Deliveries that are still to be made")
    deliveries: list[WebhookDelivery] = Field(description="The newest first")


class NewWebhook(Webhook):
    secret: str = Field(description="Shown only here")

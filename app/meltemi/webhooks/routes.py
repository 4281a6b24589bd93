from fastapi import APIRouter, Request, Response

from meltemi.access.guards import Owner
from meltemi.web import Listing, NameInPath, Now, Paging, Service, answer, require_new
from meltemi.webhooks.schemas import NewWebhook, Webhook, WebhookRequest
from meltemi.webhooks.store import delete_webhook, exists, find_webhook, list_webhooks, save_webhook, send_test

router = APIRouter(tags=["Webhooks"])


@router.put("/webhooks/{name}", response_model=Webhook, responses={201: {"model": NewWebhook, "description": "New"}})
def put_webhook(
    caller: Owner, name: NameInPath, body: WebhookRequest, request: Request, service: Service, now: Now
) -> Response:
    """Have events sent to a URL. Saved again, it keeps its secret, is turned on, and retries what is undelivered."""
    with service.database.write() as connection:
        require_new(request, not exists(connection, name), name)
        secret = save_webhook(connection, service, name, body, actor=caller, now=now)
        saved = find_webhook(connection, name).model_dump()
    return answer(saved | {"secret": secret}, 201) if secret else answer(saved)


@router.get("/webhooks", response_model=Listing[Webhook])
def show_webhooks(_: Owner, page: Paging, service: Service) -> Response:
    """Each with its last 10 deliveries."""
    with service.database.snapshot() as connection:
        found = list_webhooks(connection)
    return page.answer([hook.model_dump() for hook in page.of(found)], total=len(found))


@router.get("/webhooks/{name}")
def show_webhook(_: Owner, name: NameInPath, service: Service) -> Webhook:
    """With its last 100 deliveries."""
    with service.database.snapshot() as connection:
        return find_webhook(connection, name)


@router.post("/webhooks/{name}/test", status_code=204)
def try_webhook(caller: Owner, name: NameInPath, service: Service, now: Now) -> None:
    """Have the worker send it a `webhook.tested`, whatever its types and assets are."""
    with service.database.write() as connection:
        send_test(connection, name, actor=caller, now=now)


@router.delete("/webhooks/{name}", status_code=204)
def remove_webhook(caller: Owner, name: NameInPath, service: Service, now: Now) -> None:
    """What it has not delivered is dropped."""
    with service.database.write() as connection:
        delete_webhook(connection, name, actor=caller, now=now)

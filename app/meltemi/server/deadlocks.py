"""Runs a request again whose transaction Postgres rolled back to break a deadlock."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

ATTEMPTS = 4


class RetryDeadlocks:
    """The handler of failures asks for it, by leaving the request's body in `state.deadlocked_body`."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        state = scope.setdefault("state", {})

        async def unless_deadlocked(message: Message) -> None:
            if "deadlocked_body" not in state:
                await send(message)

        for _ in range(ATTEMPTS - 1):
            await self.app(scope, receive, unless_deadlocked)
            if "deadlocked_body" not in state:
                return None
            receive = replaying(state.pop("deadlocked_body"), receive)
        return await self.app(scope, receive, send)


def replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replayed() -> Message:
        return waiting.pop() if waiting else await receive()

    return replayed

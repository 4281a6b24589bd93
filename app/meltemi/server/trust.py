"""Keeps a caller from getting a day-ahead answer that is older than something else this process has told it."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from meltemi.forecasts.day_ahead import answers

# Readings outdate no forecast, and come too often to start over for.
HARMLESS = {"GET": ("/forecast/day-ahead",), "POST": ("/readings", "/write")}


class EndTrust:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def ending(message: Message) -> None:
            answers.end_trust()
            await send(message)

        harmless = scope["type"] != "http" or scope["path"].endswith(HARMLESS.get(scope["method"], ()))
        await self.app(scope, receive, send if harmless else ending)

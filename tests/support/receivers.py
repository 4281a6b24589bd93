"""A receiver of webhooks, on loopback."""

import json
import threading
import time
from dataclasses import dataclass
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

from standardwebhooks import Webhook

from support.processes import wait_for

PRIVATE_ANSWER = "the receiver's own business"


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes
    at: float

    @property
    def event(self):
        return json.loads(self.body)


def verified(installation, secret, received):
    """The body, if the specification's own library accepts it by the installation's clock."""

    class Shifted(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.fromtimestamp(installation.now, tz)

    with patch("standardwebhooks.webhooks.datetime", Shifted):
        return Webhook(secret).verify(received.body, received.headers)


class Receiver(ThreadingHTTPServer):
    """It gives the `answers` in turn, each a status or a status with headers, and then 200s. `open` lets it answer."""

    def __init__(self, *answers, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.answers, self.received, self.open = list(answers), [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.open.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.open.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A sender may have been killed, or have given up."""

    def first(self, count):
        wait_for(lambda: len(self.received) >= count)
        return self.received[:count]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.received.append(Received(self.path, headers, body, time.monotonic()))
        self.server.open.wait()
        answer = self.server.answers.pop(0) if self.server.answers else 200
        status, extra = answer if isinstance(answer, tuple) else (answer, {})
        self.send_response(status, PRIVATE_ANSWER)
        for name, value in extra.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(PRIVATE_ANSWER.encode())

    def log_message(self, *_):
        pass

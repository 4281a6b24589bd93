"""Logs as one JSON object a line, with the request or job that each belongs to, and without keys."""

import logging
import re
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

context: ContextVar[dict[str, str] | None] = ContextVar("context", default=None)
_KEY = re.compile(r"mk_[0-9a-f]{16,}")
_secrets: set[str] = set()


def hide(secret: str) -> None:
    """For a key that has no telling form, in case a caller puts it where it does not belong."""
    _secrets.add(secret)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _cleaned(record.getMessage()),
            **(context.get() or {}),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = _cleaned(self.formatException(record.exc_info))
        return orjson.dumps(entry).decode()


def _cleaned(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "[hidden]")
    return _KEY.sub("[hidden]", text).encode(errors="replace").decode()


def configuration(level: str) -> dict[str, Any]:
    """For `logging.config.dictConfig`. Other libraries speak only of trouble."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JsonLines}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {
            **{name: {"level": level} for name in ("meltemi", "uvicorn")},
            "dbos": {"handlers": ["stderr"], "propagate": False},
        },
    }

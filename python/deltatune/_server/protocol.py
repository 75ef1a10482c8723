"""What a protocol's translator does. The defaults are OpenAI's."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable

from .fields import ApiError, Field, Json
from .query import Choice, Piece, Query

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def error_type(status: int) -> str:
    return _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")


def compact(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"))


class Translator(ABC):
    """One request. Its events are streamed if the client asks for that, and are made in any case."""

    query: Query
    end_of_stream = ""

    def __init__(self, body: Field, model: str) -> None:
        self.body, self.model = body, model
        self.created = int(time.time())

    def begin(self, choices: list[Choice]) -> Iterable[Json]:
        return ()

    @abstractmethod
    def add(self, choice: Choice, piece: Piece) -> Iterable[Json]: ...

    @abstractmethod
    def finish(self, choices: list[Choice]) -> Iterable[Json]: ...

    @abstractmethod
    def whole(self, choices: list[Choice]) -> Json: ...

    def keep_alive(self) -> str:
        return ": keep-alive\n\n"

    def failure(self, error: ApiError) -> Json:
        """The last event of a stream that fails."""
        return self.error(error)

    def frame(self, event: Json) -> str:
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {compact(event)}\n\n"

    @staticmethod
    def error(error: ApiError) -> Json:
        kind = error_type(error.status)
        return {"error": {"message": error.message, "type": kind, "param": error.param, "code": error.code}}

"""Loads the model, and serves it until a signal comes or the card is lost."""

import asyncio
import gc
import shlex
import signal
import socket
import sys
from argparse import Namespace

import uvicorn

from .._errors import BadInputError, UnavailableError
from .._model import Model
from .access import Access, address_in
from .app import make_app
from .command import KEY_VARIABLE
from .engine import Engine

LOST_CARD_SECONDS = 2
"""For how long /health fails before the server exits."""


class _Server(uvicorn.Server):
    def __init__(self, engine: Engine, access: Access) -> None:
        app = make_app(engine, access)
        # A longer keep-alive than clients' pools have, so that they never reuse a connection as it closes.
        super().__init__(
            uvicorn.Config(
                app,
                lifespan="off",
                ws="none",
                log_level="warning",
                access_log=False,
                proxy_headers=False,
                timeout_keep_alive=120,
            )
        )
        self._engine = engine

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        watcher = asyncio.create_task(self._stop_if_lost())
        try:
            await super().serve(sockets)
        finally:
            watcher.cancel()

    async def _stop_if_lost(self) -> None:
        await self._engine.watch()
        await asyncio.sleep(LOST_CARD_SECONDS)
        self.should_exit = self.force_exit = True


def _describe(engine: Engine, options: Namespace) -> str:
    info, profile = engine.model.info, engine.model.info.profile
    used, needed = profile.entries_used, profile.entries_needed
    lines = [f"{engine.name} on {info.device}"]
    if info.device == "cpu":
        lines.append("profile: none; the CPU runs the slow reference")
    else:
        lines.append(f"profile: {profile.source}, {profile.match}, {used} of {needed} entries")
        if profile.match != "exact" or used < needed:
            tune = shlex.join(["deltatune", "tune", "--model", options.model, "--device", options.device])
            lines.append(f"this card is not fully tuned for the model; run `{tune}`")
    lines.append(f"{engine.token_capacity:,} tokens fit in memory, and {engine.context:,} in one request")
    return "\n".join(lines)


def serve(options: Namespace, listener: socket.socket, keys: list[str]) -> None:
    host, port = listener.getsockname()[:2]
    on_loopback = (address := address_in(host)) is not None and address.is_loopback
    if not (on_loopback or keys or options.no_api_key):
        raise BadInputError(
            f"{options.host} is not loopback; set {KEY_VARIABLE}, or give --api-key-file or --no-api-key"
        )
    access = Access(keys, [options.host, *options.allow_host], options.allow_origin, on_loopback)

    model = Model(
        options.model,
        options.device,
        profile=options.profile,
        settings=options.set,
        arch=options.arch,
        bundle=options.bundle,
        graphs=not options.no_graphs,
        chat_format=options.chat_format,
        max_memory_mib=options.max_memory,
        draft=options.draft,
        draft_model=options.draft_model,
    )
    engine = Engine(model, options.model, options.max_sequences, options.max_queue)
    try:
        gc.freeze()  # A full collection would pause all streams to walk what loading left.
        sys.setswitchinterval(0.0005)  # A mask should not wait 5 ms for the GIL.
        # uvicorn lets running requests finish, and then raises the signal again.
        signal.signal(signal.SIGTERM, lambda *_: None)
        listener.listen(2048)
        print(_describe(engine, options), file=sys.stderr)
        print(
            f"listening on http://{f'[{host}]' if ':' in host else host}:{port}", file=sys.stderr, flush=True
        )
        _Server(engine, access).run([listener])
    finally:
        engine.close()
    if engine.is_lost:
        raise UnavailableError("the card no longer answers; see `nvidia-smi`, and start the server again")

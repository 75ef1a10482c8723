"""Who is let in, and how the server copes with hang-ups, crowds, signals and a lost card."""

import json
import signal
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest
from serving import HELLO, eventually, serving
from support import CHAT_MODEL, command

ENDLESS = {"prompt": "a", "max_tokens": 10**5, "ignore_eos": True}


@pytest.fixture(scope="module")
def server():
    quick_pings = "from deltatune._server import app; app.KEEP_ALIVE_SECONDS = 0.05"
    options = ("--max-sequences=1", "--max-queue=1", "--allow-origin=http://app.test")
    with serving(*options, prelude=quick_pings) as running:
        yield running


@contextmanager
def posted(server, path, body):
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("POST", path, json.dumps(body))
        yield connection


def test_a_web_page_cannot_drive_it(server):
    assert server.ask("/v1/models", Host="localhost:1")[0] == 200
    for headers in (
        {"Host": "page.test"},
        {"Host": "localhost.page.test"},
        {"Origin": "http://page.test"},
        {"Origin": "null"},
    ):
        assert server.ask("/v1/completions", {"prompt": "a"}, **headers)[0] == 403
    status, _, headers = server.ask("/v1/models", Origin="http://app.test")
    assert (status, headers["access-control-allow-origin"]) == (200, "http://app.test")


def test_another_address_needs_a_key():
    options = ("serve", "--model", CHAT_MODEL, "--device=cpu", "--port=0", "--host=0.0.0.0")
    assert "--no-api-key" in command(*options, status=2, env={"DELTATUNE_API_KEY": ""}).stderr


def test_a_full_queue_pings_and_refuses_until_clients_hang_up(server):
    with posted(server, "/v1/completions", ENDLESS):
        eventually(lambda: server.metric("deltatune_requests_running") == 1)
        with (
            posted(server, "/v1/messages", {"messages": HELLO, "stream": True}) as waiting,
            waiting.getresponse() as events,
        ):
            assert b"event: ping\n" in (events.readline() for _ in range(4))
            status, _, headers = server.ask("/v1/completions", {"prompt": "a"})
            assert (status, headers["retry-after"]) == (429, "1")
    eventually(
        lambda: server.metric("deltatune_requests_running") + server.metric("deltatune_requests_waiting") == 0
    )
    assert server.ask("/v1/completions", {"prompt": "a", "n": 2})[0] == 200


def test_keys_share_no_prefixes_and_sigterm_lets_requests_finish(tmp_path):
    (tmp_path / "keys").write_text("# Two\nfirst\nsecond\n")
    with serving("--api-key-file", tmp_path / "keys", env={"DELTATUNE_API_KEY": "third"}) as server:

        def cached(**headers):
            text = server.ask("/v1/completions", {"prompt": "A secret. " * 30, "max_tokens": 1}, **headers)[1]
            return json.loads(text)["usage"]["prompt_tokens_details"]["cached_tokens"]

        assert [server.ask(path)[0] for path in ("/health", "/metrics", "/v1/models")] == [200, 401, 401]
        assert server.ask("/v1/models", Authorization="Bearer firs")[0] == 401
        assert cached(Authorization="Bearer first") == cached(Authorization="Bearer second") == 0
        assert cached(Authorization="Bearer third") == 0 < cached(**{"x-api-key": "first"})

        with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
            body = json.dumps(ENDLESS | {"max_tokens": 30, "stream": True})
            connection.request("POST", "/v1/completions", body, {"x-api-key": "first"})
            with connection.getresponse() as events:
                server.process.send_signal(signal.SIGTERM)
                assert events.read().endswith(b'"finish_reason":"length"}]}\n\ndata: [DONE]\n\n')
        assert server.process.wait() == 0
        assert server.process.stderr.read() == ""


def test_a_lost_card_fails_health_and_ends_the_server():
    lose_it = """
import deltatune
from deltatune._server import engine
def fail(sequence): raise deltatune.UnavailableError("CUDA_ERROR_ILLEGAL_ADDRESS")
deltatune.Sequence.hidden, engine.PROBE_SECONDS = fail, 0.05"""
    with serving(prelude=lose_it) as server:
        eventually(lambda: server.ask("/health")[0] == 503)
        assert server.process.wait() == 3
        assert "no longer answers" in server.process.stderr.read()

import threading
from concurrent.futures import as_completed

import pytest
from support import TINY_MODEL, python

import deltatune
from deltatune import BadInputError

ENDLESS = {"max_tokens": 100_000, "ignore_end_tokens": True}


@pytest.fixture
def scheduler(model):
    with deltatune.Scheduler(model, max_sequences=2) as scheduler:
        yield scheduler


def test_requests_are_futures(scheduler, prompt, sequence):
    expected = sequence.generate(6)
    requests = {scheduler.submit(prompt, n): n for n in range(7)}
    results = {requests[request]: request.result().tokens for request in as_completed(requests)}
    assert results == {n: expected[:n] for n in range(7)}


def test_a_request_keeps_its_scheduler(model, prompt):
    assert deltatune.Scheduler(model).submit(prompt, 3).result().stop_reason == "limit"


def test_streams(scheduler, prompt, sequence):
    stream = scheduler.stream(prompt, 6)
    expected = sequence.complete(6)
    assert "".join(stream) == expected.text
    assert stream.finish() == expected


def test_stop_strings(scheduler, prompt, sequence):
    expected = sequence.complete(12, stop="ing ran")
    assert (expected.text, expected.stop_reason) == (" keep", "stop_string")
    assert scheduler.submit(prompt, 12, stop=["never", "ing ran"]).result() == expected


def test_a_dropped_stream_gives_up_its_place(scheduler, prompt):
    for _ in range(2):
        scheduler.stream(prompt, **ENDLESS)
    for _ in range(2):
        next(scheduler.stream(prompt, **ENDLESS))
    assert len(scheduler.submit(prompt, 1).result(timeout=60).tokens) == 1


def test_the_callback_may_stop_or_fail(scheduler, prompt):
    assert scheduler.submit(prompt, 9, on_token=lambda _: False).result().stop_reason == "callback"
    with pytest.raises(ZeroDivisionError):
        scheduler.submit(prompt, 9, on_token=lambda _: 1 / 0).result()


def test_cancelling_keeps_the_tokens_so_far(scheduler, prompt):
    begun = threading.Event()
    request = scheduler.submit(prompt, on_token=lambda _: begun.set(), **ENDLESS)
    begun.wait()
    assert request.cancel()
    assert request.result().stop_reason == "cancelled"
    assert request.result().tokens
    assert not request.cancel()


def test_closing_ends_all(scheduler, prompt):
    requests = [scheduler.submit(prompt, **ENDLESS) for _ in range(3)]
    scheduler.close()
    assert [request.result(timeout=0).stop_reason for request in requests] == ["cancelled"] * 3
    with pytest.raises(BadInputError, match="closed"):
        scheduler.submit(prompt)


def test_refuses_at_once(model, scheduler):
    with pytest.raises(BadInputError, match="out of range"):
        scheduler.submit([5000])
    with pytest.raises(BadInputError, match="max_sequences is 0"):
        deltatune.Scheduler(model, max_sequences=0)
    with pytest.raises(TypeError, match="Model, not str"):
        deltatune.Scheduler("0.8B")


def test_python_may_exit_in_the_middle():
    script = f"""
import deltatune
scheduler = deltatune.Scheduler(deltatune.Model({str(TINY_MODEL)!r}, "cpu"))
stream = scheduler.stream([1], **{ENDLESS})
next(stream)
"""
    assert python("-c", script, timeout=60).stderr == ""

import threading
import time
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


def test_leaving_with_waits_for_all_and_for_what_callbacks_submit(model, prompt):
    later = []

    def follow_up(_):
        time.sleep(0.05)
        later.append(scheduler.submit(prompt, 8, ignore_end_tokens=True))

    with deltatune.Scheduler(model, max_sequences=1) as scheduler:
        requests = [scheduler.submit(prompt, 8, ignore_end_tokens=True) for _ in range(3)]
        requests[-1].add_done_callback(follow_up)
    assert [len(request.result(timeout=0).tokens) for request in requests + later] == [8] * 4


def test_an_exception_that_leaves_with_cancels(model, prompt):
    with pytest.raises(KeyError), deltatune.Scheduler(model) as scheduler:
        request = scheduler.submit(prompt, **ENDLESS)
        raise KeyError
    assert request.result(timeout=0).stop_reason == "cancelled"


@pytest.mark.parametrize("wait", [lambda own: own.result(), lambda own: own.exception(timeout=60)])
def test_a_callback_cannot_wait_for_its_own_request(scheduler, prompt, wait):
    submitted = threading.Event()
    request = scheduler.submit(prompt, 3, on_token=lambda _: submitted.wait() and wait(request))
    submitted.set()
    with pytest.raises(BadInputError, match="its own request"):
        request.result(timeout=30)


def test_more_callbacks_than_threads_may_wait_for_other_requests(scheduler):
    def nested(_):
        return len(scheduler.submit([1], 1).result().tokens) == len(list(scheduler.stream([1], 1)))

    requests = [scheduler.submit([1], 1, on_token=nested) for _ in range(30)]
    assert {request.result(timeout=60).stop_reason for request in requests} == {"limit"}


def test_statistics_show_the_load(scheduler, prompt):
    assert (scheduler.statistics().running, scheduler.statistics().waiting) == (0, 0)
    streams = [scheduler.stream(prompt, **ENDLESS) for _ in range(3)]
    for stream in streams[:2]:
        next(stream)
    assert (scheduler.statistics().running, scheduler.statistics().waiting) == (2, 1)
    scheduler.close()
    with pytest.raises(BadInputError, match="closed"):
        scheduler.statistics()


def test_a_forked_child_gets_errors_and_exits_cleanly():
    script = f"""
import deltatune, os, signal, sys, threading, warnings
warnings.simplefilter("ignore", DeprecationWarning)
model = deltatune.Model({str(TINY_MODEL)!r}, "cpu", chat_format="qwen3.5")
sequence, chat = model.start(), deltatune.Conversation(model)
turn = chat.stream("a")
holder = threading.Thread(target=sequence._lock.acquire)
holder.start()
holder.join()
with deltatune.Scheduler(model, max_sequences=1) as scheduler:
    request, stream = scheduler.submit([1], **{ENDLESS}), scheduler.stream([1], **{ENDLESS})
    if (child := os.fork()) == 0:
        signal.alarm(30)
        for call in (
            model.start, lambda: model.embed([[1]]), lambda: deltatune.Scheduler(model), sequence.reset,
            lambda: deltatune.Conversation(model), lambda: next(turn), lambda: chat.say("a"), request.result,
            request.cancel, lambda: next(stream), lambda: scheduler.submit([1]), scheduler.statistics,
            lambda: scheduler.submit_chat("a"),
        ):
            try:
                sys.exit(f"{{call}} gave {{call()}}")
            except deltatune.BadInputError as error:
                assert "forked" in str(error), error
        assert model.decode(model.encode("text")) == "text"
    else:
        assert os.waitpid(child, 0)[1] == 0
        request.cancel()
        stream.finish()
        assert scheduler.submit([1], 1).result().tokens
"""
    assert python("-c", script, timeout=60).stderr == ""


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

"""Speculative decoding from Python and over HTTP. The chat model's block is untrained."""

import json

import pytest
from serving import serving
from support import CHAT_MODEL, TINY_MODEL

import deltatune

REPEATS = "a = b + 1\n" * 6


def test_every_generating_call_reports_its_drafts_and_gives_the_same_tokens(model):
    drafting = deltatune.Model(TINY_MODEL, "cpu", draft="lookup:3")
    prompt = model.encode(REPEATS)
    with deltatune.Scheduler(model) as plain, deltatune.Scheduler(drafting) as scheduler:
        expected = plain.submit(prompt, max_tokens=20).result()
        served = scheduler.submit(prompt, max_tokens=20).result()
        assert scheduler.statistics().drafts_accepted == served.drafts_accepted > 0
    assert (expected.passes, expected.drafts_proposed) == (19, 0)
    assert served == expected and served.passes + served.drafts_accepted == 19

    sequence = drafting.start(256)
    sequence.append(prompt)
    stream = sequence.stream(20)
    seen = [next(stream.tokens()).token for _ in range(7)]
    assert stream.finish().tokens == seen == expected.tokens[:7]
    assert sequence.length == len(prompt) + 7
    assert sequence.complete(13).tokens == expected.tokens[7:]


def test_a_reply_is_the_same_with_a_draft_model(chat_model):
    drafting = deltatune.Model(CHAT_MODEL, "cpu", draft="mtp:2", draft_model=CHAT_MODEL)
    plain, drafted = (
        deltatune.Conversation(each).say("Hi", max_tokens=8, seed=1) for each in (chat_model, drafting)
    )
    assert drafted == plain
    assert drafted.drafts_proposed > plain.drafts_proposed == 0


def test_a_bad_option_is_named():
    with pytest.raises(deltatune.BadInputError, match="mtp:N"):
        deltatune.Model(TINY_MODEL, "cpu", draft="mtp")


def test_the_server_counts_drafts():
    with serving("--draft", "mtp:2") as server:
        request = {"prompt": REPEATS, "max_tokens": 6, "temperature": 0}
        status, text, _ = server.ask("/v1/completions", request, **{"Content-Type": "application/json"})
        assert status == 200
        later_tokens = json.loads(text)["usage"]["completion_tokens"] - 1
        assert server.metric("deltatune_drafts_proposed_total") > 0
        assert (
            server.metric("deltatune_passes_total") + server.metric("deltatune_drafts_accepted_total")
            == later_tokens
        )

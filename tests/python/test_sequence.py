import copy
import json
import math
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import TINY_MODEL, ctrl_c_after

import deltatune
from deltatune import BadInputError


def test_agrees_with_transformers(model):
    case = json.loads((TINY_MODEL / "expected.json").read_text())["cases"][1]
    sequence = model.start()
    sequence.append(case["ids"])
    np.testing.assert_allclose(sequence.logits(), case["last_logits"], atol=1e-3)
    assert sequence.next_token() == case["greedy_ids"][0]
    assert sequence.generate(len(case["greedy_ids"])) == case["greedy_ids"]


@pytest.mark.parametrize("form", [tuple, np.array, np.uint16, lambda ids: np.repeat(np.int32(ids), 2)[::2]])
def test_takes_ids_in_any_form(model, prompt, sequence, form):
    other = model.start()
    other.append(form(prompt))
    np.testing.assert_array_equal(other.logits(), sequence.logits())


@pytest.mark.parametrize(
    ("ids", "error", "message"),
    [
        ("text", TypeError, "model.encode"),
        ([1.0], TypeError, "integers, not float64"),
        ([True], TypeError, "integers, not bool"),
        (None, TypeError, "integers"),
        (7, BadInputError, r"shape is \(\)"),
        ([[1, 2]], BadInputError, r"shape is \(1, 2\)"),
        ([[1], [2, 3]], BadInputError, "flat list"),
        ([], BadInputError, "empty"),
        ([-1], BadInputError, "out of range"),
        ([2**32 + 1], BadInputError, "4294967297 is out of range"),
        ([1] * 300, BadInputError, "capacity of 256"),
    ],
)
def test_refuses_ids(sequence, prompt, ids, error, message):
    with pytest.raises(error, match=message):
        sequence.append(ids)
    assert (sequence.length, sequence.intact) == (len(prompt), True)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_tokens": -1}, BadInputError, "max_tokens is -1"),
        ({"max_tokens": 2**32}, BadInputError, "max_tokens is 4294967296"),
        ({"max_tokens": 1.5}, TypeError, "max_tokens must be an integer"),
        ({"temprature": 1}, TypeError, "no option 'temprature'.*temperature"),
        ({"temperature": "1"}, TypeError, "temperature must be a number"),
        ({"temperature": -1}, BadInputError, "temperature"),
        ({"top_p": 0}, BadInputError, "top_p is 0"),
        ({"repetition_penalty": 0}, BadInputError, "repetition_penalty is 0"),
        ({"allowed_tokens": []}, BadInputError, "allowed_tokens is empty"),
        ({"logit_bias": [1]}, TypeError, "logit_bias must be a dict"),
    ],
)
def test_refuses_options_before_the_first_token(sequence, options, error, message):
    with pytest.raises(error, match=message):
        sequence.stream(**options)


def test_scores(model, prompt, sequence):
    logits = sequence.logits().astype(np.float64)
    candidates = sequence.score_candidates([[5, 6], [7]])
    assert [len(scores) for scores in candidates] == [2, 1]
    assert candidates[1][0] == pytest.approx(logits[7] - np.log(np.exp(logits).sum()), abs=1e-4)
    np.testing.assert_allclose(sequence.score([5, 6]), candidates[0], atol=1e-4)
    assert sequence.score_candidates([]) == []
    assert math.isnan(model.start().score(prompt)[0])


def test_streams_only_what_is_asked_for(model, prompt, sequence):
    whole = sequence.fork().complete(8)
    assert (whole.stop_reason, whole.text) == ("limit", model.decode(whole.tokens))
    assert "".join(sequence.fork().stream(8)) == whole.text

    stream = sequence.stream(8)
    assert next(stream) + next(stream) == model.decode(whole.tokens[:2])
    assert sequence.length == len(prompt) + 2
    assert (stream.finish().tokens, stream.finish().stop_reason) == (whole.tokens[:2], "callback")
    assert list(stream) == []
    assert sequence.generate(6) == whole.tokens[2:]


def test_streams_whole_characters(model, sequence):
    first, second = model.encode("é")
    pieces = sequence.stream(2, logit_bias={first: 200, second: 100}, presence_penalty=1000)
    assert list(pieces) == ["", "é"]


def test_each_option_arrives(sequence):
    def tokens(**options):
        return sequence.fork().generate(8, **options)

    greedy, hot = tokens(), {"temperature": 5}
    assert tokens(**hot, seed=1) == tokens(**hot, seed=1) != tokens(**hot, seed=2**40 + 1)
    assert tokens(**hot, seed=1)[0] == sequence.next_token(temperature=5, seed=1)
    assert tokens(**hot, top_k=1) == tokens(**hot, top_p=1e-6) == tokens(**hot, min_p=1) == greedy
    assert tokens(allowed_tokens=[7]) == [7] * 8
    assert greedy[0] not in tokens(logit_bias={greedy[0]: -math.inf})
    assert len(set(tokens(allowed_tokens=range(8), frequency_penalty=100))) == 8
    assert tokens(repetition_penalty=0.01) != greedy
    assert tokens(allowed_tokens=[1000]) == [1000]
    assert tokens(allowed_tokens=[1000], ignore_end_tokens=True) == [1000] * 8


def test_reports_probabilities(sequence):
    logits, streamed = sequence.logits(), list(sequence.fork().stream(3, top_log_probabilities=2).tokens())
    assert sequence.fork().complete(3).log_probabilities is None
    completion = sequence.complete(3, top_log_probabilities=2, prompt_logits=True)
    np.testing.assert_array_equal(completion.prompt_logits, logits)
    assert [each.token for each in completion.likeliest[0]] == list(np.argsort(-logits)[:2])
    assert completion.likeliest == [token.likeliest for token in streamed]
    assert list(completion.log_probabilities) == [token.log_probability for token in streamed]


def test_capacity(prompt, sequence):
    sequence.capacity = len(prompt) + 1
    assert (sequence.fork().capacity, sequence.fork(99).capacity) == (len(prompt) + 1, 99)
    assert sequence.complete(5).stop_reason == "capacity"
    sequence.reset()
    assert sequence.length == 0


def test_a_copy_is_a_fork(prompt, sequence):
    for other in (copy.copy(sequence), copy.deepcopy(sequence)):
        other.append([1])
    assert sequence.length == len(prompt)


def test_saves_and_restores(model, prompt, sequence, tmp_path):
    sequence.save(tmp_path / "state")
    restored = model.start(deltatune.saved_length(tmp_path / "state") + 4)
    restored.restore(tmp_path / "state")
    assert restored.capacity == len(prompt) + 4
    assert restored.generate(4) == sequence.generate(4)


def test_a_view_is_the_state_itself(sequence):
    view = sequence.view()
    assert view.recurrent.shape == (3, 2, 128, 128)
    for array in view:
        taken = np.from_dlpack(array)
        assert (taken.ctypes.data, taken.shape, taken.dtype) == (array.address, array.shape, array.dtype)
    address = view.recurrent.address
    del view, array, taken
    sequence.append([1])
    assert sequence.view().recurrent.address == address


def test_a_view_outlasts_changes_and_the_sequence(model, prompt):
    sequence = model.start()
    sequence.append(prompt)
    expected = sequence.fork().generate(4)
    state = np.from_dlpack(sequence.view().recurrent)
    before = state.copy()
    assert before.any()
    assert sequence.generate(4) == expected
    del sequence
    model.start().append([1])
    np.testing.assert_array_equal(state, before)


def test_ctrl_c_stops_between_tokens(model, prompt):
    sequence = model.start(100_000)
    sequence.append(prompt)
    with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.5):
        sequence.generate(90_000, ignore_end_tokens=True)
    assert sequence.intact
    assert len(prompt) <= sequence.length < 90_000


def test_other_threads_run_during_a_call(model):
    """No switch of threads is forced meanwhile, so the other runs only if the call lets go of the GIL."""
    sequence, ids = model.start(), np.ones(64, np.int32)
    seen, go = [], threading.Event()

    def watch():
        go.wait()
        while frame := sys._current_frames().get(threading.main_thread().ident):
            seen.append(frame.f_code.co_filename)
            if not go.is_set():
                return
            time.sleep(0.001)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(watch)
            go.set()
            sequence.append(ids)
            go.clear()
    finally:
        sys.setswitchinterval(interval)
    assert any(file.endswith("_native.py") for file in seen)


def test_threads_take_turns_on_one_sequence(sequence):
    expected = sequence.fork().generate(16)
    with ThreadPoolExecutor(4) as pool:
        pieces = list(pool.map(sequence.generate, [4] * 4))
    assert sorted(pieces) == sorted(expected[n : n + 4] for n in range(0, 16, 4))


def test_a_cut_alone_samples_with_a_fresh_seed(sequence):
    greedy = sequence.fork().generate(8)
    for cut in ({"top_k": 50}, {"top_p": 0.95}, {"min_p": 0.001}):
        assert sequence.fork().generate(8, seed=1, **cut) != greedy
        assert sequence.fork().generate(8, temperature=0, **cut) == greedy
    first, second = (sequence.fork().complete(8, top_k=50) for _ in range(2))
    assert first.seed != second.seed
    assert sequence.fork().complete(8, top_k=50, seed=first.seed) == first
    assert sequence.fork().generate(8, **dict.fromkeys(deltatune.CompletionOptions.__annotations__)) == greedy

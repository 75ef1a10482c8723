import json
import shutil

import numpy as np
import pytest
from support import ROOT, TINY_MODEL

import deltatune
from deltatune import BadInputError

EXPECTED = json.loads((TINY_MODEL / "expected.json").read_text())


def test_describes_itself(model):
    info = model.info
    assert (info.vocabulary, info.hidden_size, info.max_positions) == (1024, 256, 262144)
    assert (info.device, info.has_tokenizer, info.profile.source) == ("cpu", True, "none")
    assert info.memory.per_token == 2 * 256 * 4
    assert model.is_end_token(1000)
    assert not model.is_end_token(5)


def test_encodes_as_the_tokenizers_package(model):
    for case in EXPECTED["texts"]:
        assert model.encode(case["text"]) == case["ids"]
    assert model.decode(model.encode("naïve \0 世界")) == "naïve \0 世界"
    assert model.encode("") == []
    assert model.decode([]) == ""


def test_text_may_grow_either_way(model):
    grows_when_normalised = "\U0001d160"
    assert len(model.encode(grows_when_normalised)) > len(grows_when_normalised.encode())
    assert model.decode(model.encode("<|endoftext|>") * 3) == "<|endoftext|>" * 3


def test_literal_text_has_no_control_tokens(model):
    literal = model.encode("<|im_end|>", literal=True)
    assert len(model.encode("<|im_end|>")) == 1 < len(literal)
    assert model.decode(literal) == "<|im_end|>"


def test_appends_to_many(model, prompt, sequence):
    first, second = model.start(), model.start()
    model.append_each([first, second], [prompt, prompt[:2]])
    assert (first.length, second.length) == (len(prompt), 2)
    np.testing.assert_allclose(first.logits(), sequence.logits(), atol=1e-4)

    with pytest.raises(BadInputError, match=r"sequences\[1\].*out of range"):
        model.append_each([first, second], [[1], [5000]])
    with pytest.raises(BadInputError, match="2 sequences and 1 lists"):
        model.append_each([first, second], [[1]])
    with pytest.raises(TypeError, match=r"sequences\[1\] must be a Sequence"):
        model.append_each([first, None], [[1], [1]])
    assert first.length == len(prompt)


def test_embeds(model, prompt, sequence):
    rows = model.embed([prompt, prompt[:1]])
    assert (rows.shape, rows.dtype) == ((2, 256), np.float32)
    np.testing.assert_allclose(rows[0], sequence.hidden(), atol=1e-4)
    beginnings = model.embed([prompt[: n + 1] for n in range(len(prompt))])
    np.testing.assert_allclose(model.embed(np.array([prompt]), "mean")[0], beginnings.mean(0), atol=1e-4)
    assert model.embed([]).shape == (0, 256)
    with pytest.raises(BadInputError, match="no pooling 'max'"):
        model.embed([prompt], "max")


def test_a_warning_is_a_python_warning():
    with pytest.warns(RuntimeWarning, match="knob settings have no effect"):
        deltatune.Model(TINY_MODEL, "cpu", settings={"deltanet.chunk": 64})


def test_chat_decoding_is_the_checkpoints(tmp_path):
    folder = shutil.copytree(TINY_MODEL, tmp_path / "model")
    (folder / "generation_config.json").write_text('{"do_sample": true, "temperature": 0.5, "top_k": 7}')
    decoding = deltatune.Model(folder, "cpu").chat_decoding
    assert (decoding["temperature"], decoding["top_k"], decoding["top_p"]) == (0.5, 7, 1)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((ROOT / "absent", "cpu"), BadInputError, "there is no model"),
        (("a\0b", "cpu"), BadInputError, "zero character"),
        ((None, "cpu"), TypeError, "a string or a path"),
        ((TINY_MODEL, "tpu"), BadInputError, "no device 'tpu'"),
        ((TINY_MODEL, -1), BadInputError, "no device -1"),
        ((TINY_MODEL, "cuda:99"), deltatune.Error, "driver|device|GPU"),
    ],
)
def test_refuses_to_load(arguments, error, message):
    with pytest.raises(error, match=message):
        deltatune.Model(*arguments)


def test_refuses_what_is_not_text(model):
    with pytest.raises(TypeError, match="text must be a string, not bytes"):
        model.encode(b"a")
    with pytest.raises(BadInputError, match="surrogate at index 1"):
        model.encode("a\ud800")


def test_token_bytes_add_up_to_the_text(model):
    pieces = [model.token_bytes(token) for token in model.encode("a\0 𝄞")]
    assert b"".join(pieces) == "a\0 𝄞".encode()
    assert b"\xf0" in pieces
    with pytest.raises(BadInputError, match="out of range"):
        model.token_bytes(5000)


@pytest.mark.parametrize(("limit", "error"), [(-1, BadInputError), (2**31, BadInputError), (1.5, TypeError)])
def test_refuses_a_bad_memory_limit(limit, error):
    with pytest.raises(error, match="max_memory_mib"):
        deltatune.Model(TINY_MODEL, "cpu", max_memory_mib=limit)

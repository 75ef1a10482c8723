"""Weights, profile and kernels, and the calls that need no sequence."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_int32, c_size_t, c_void_p, create_string_buffer
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Unpack

import numpy as np

from . import _arguments as arguments
from . import _structs as c
from ._arguments import Ids, Messages, StrPath, TemplateOptions
from ._completion import Floats
from ._decoding import Decoding, decoding_from_c, options_given
from ._errors import BadInputError
from ._hub import fetch
from ._native import RESULT_OF_UNKNOWN_SIZE, Handle, array_from, bytes_from, destructor, function, on_warning
from ._sequence import Sequence
from ._template import JinjaTemplate

_free = destructor("model")
_load = function("load_json", c_char_p, POINTER(c.LoadOptions), c_char_p, c_size_t, c_void_p)
_info = function("model_info", c_void_p, c_void_p)
_start = function("start", c_void_p, c_int, c_void_p, c_void_p)
_append_each = function("append_each", c_void_p, c_void_p, c_void_p, c_size_t)
_embed = function("embed", c_void_p, c_void_p, c_size_t, c_int, c_void_p, c_size_t)
_encode = function("encode", c_void_p, c_char_p, c_size_t, *RESULT_OF_UNKNOWN_SIZE)
_encode_literal = function("encode_literal", c_void_p, c_char_p, c_size_t, *RESULT_OF_UNKNOWN_SIZE)
_encode_chat = function("encode_chat", c_void_p, c_char_p, c_size_t, c_int, *RESULT_OF_UNKNOWN_SIZE)
_decode = function("decode", c_void_p, c_void_p, c_size_t, *RESULT_OF_UNKNOWN_SIZE)
_token_bytes = function("token_bytes", c_void_p, c_int32, *RESULT_OF_UNKNOWN_SIZE)
_chat_decoding = function("chat_decoding_for", c_void_p, c_int, c_void_p)
_chat_template = function("chat_template", c_void_p, *RESULT_OF_UNKNOWN_SIZE)
_is_end_token = function("is_end_token", c_void_p, c_int32, c_void_p)

_POOLINGS = ("last_token", "mean")
_HELLO = b'[{"role": "user", "content": "Hello"}]'


@dataclass(frozen=True)
class ProfileInfo:
    """Which tuned choices the model runs with."""

    source: str
    """One of "file", "user", "shipped" and "none"."""
    match: str
    """One of "exact" for this card, "same-sm", and "default" if no entry applies."""
    entries_used: int
    entries_needed: int


@dataclass(frozen=True)
class MemoryInfo:
    """In bytes, on the model's device. A sequence takes `per_sequence + capacity * per_token`."""

    weights: int
    scratch: int
    per_sequence: int
    per_token: int


@dataclass(frozen=True)
class ModelInfo:
    """A model's sizes, and how it was loaded."""

    vocabulary: int
    """The length of a row of logits. Every id is below it."""
    hidden_size: int
    max_positions: int
    """The largest capacity that a sequence may have."""
    has_tokenizer: bool
    device: str
    """The card's name, or "cpu"."""
    emulated: bool
    """It runs an older generation's kernels, so its speed says nothing."""
    kernels_compiled: int
    """How many were not in the cache or the bundle."""
    profile: ProfileInfo
    memory: MemoryInfo


class Model:
    """A loaded model, which any number of threads may use. All compiling happens when it is made.

    Args:
        path: A GGUF file, a checkpoint's folder, a name on the Hugging Face hub such as "Qwen/Qwen3.5-0.8B"
            or "OWNER/REPO:Q4_K_M", or a size such as "0.8B" for that shape with random weights.
        device: A card's index, or "cpu" for the slow reference that needs no GPU.
        profile: A profile's file, or "none" for the defaults. Without it, yours and then the shipped ones.
        settings: Choices that override the profile, such as `{"deltanet.chunk": 64}`.
        arch: An older generation to emulate, such as 75.
        bundle: Kernels compiled by `deltatune build`.
        graphs: Launch through CUDA graphs.
        chat_format: A built-in format, such as "qwen3.8", to chat in whatever the checkpoint's template is.
        max_memory_mib: Bounds all that the model takes of the card: weights, scratch and cache.
        draft: Speculative decoding: "auto", "off", "mtp:N" or "lookup:N". It changes only the speed.
        draft_model: A GGUF file with the MTP block, in place of the model's own.
    """

    def __init__(
        self,
        path: StrPath,
        device: int | str | None = 0,
        *,
        profile: StrPath | None = None,
        settings: Mapping[str, int | str] | Iterable[str] | None = (),
        arch: int | None = None,
        bundle: StrPath | None = None,
        graphs: bool | None = True,
        chat_format: str | None = None,
        max_memory_mib: int | None = None,
        draft: str | None = "auto",
        draft_model: StrPath | None = None,
    ) -> None:
        self._device = arguments.device(device)
        options = c.LoadOptions(
            device=self._device,
            profile=None if profile is None else arguments.path("profile", profile),
            settings=arguments.strings("settings", arguments.settings(settings)),
            arch=0 if arch is None else arguments.integer("arch", arch),
            bundle=None if bundle is None else arguments.path("bundle", bundle),
            no_graphs=not arguments.or_default(graphs, True),
            on_warning=on_warning,
        )
        more = json.dumps(
            {
                "chat_format": None
                if chat_format is None
                else arguments.utf8("chat_format", chat_format).decode(),
                "max_memory_mib": arguments.integer(
                    "max_memory_mib", arguments.or_default(max_memory_mib, 0)
                ),
                "draft": arguments.utf8("draft", arguments.or_default(draft, "auto")).decode(),
                "draft_model": None
                if draft_model is None
                else os.fsdecode(arguments.path("draft_model", draft_model)),
            }
        ).encode()
        self._path = path
        self._handle = Handle(_free, _load, arguments.path("path", fetch(path)), options, more, len(more))
        self._info = _info_from_c(self._handle.value(c.Info, _info))

    def __repr__(self) -> str:
        return f"<deltatune.Model {self._path} on {self.info.device}>"

    def __deepcopy__(self, memo: object) -> "Model":
        return self  # It never changes.

    @property
    def info(self) -> ModelInfo:
        """Its sizes, its memory and its profile."""
        return self._info

    @property
    def chat_decoding(self) -> Decoding:
        """How the checkpoint asks for replies to be drawn, or else Qwen's advice, as keyword arguments."""
        thinking = self._template.render(_HELLO, None).thinking if self._template else None
        return self._chat_decoding(thinking)

    def start(self, capacity: int | None = None, *, stream: int | None = None) -> Sequence:
        """An empty sequence.

        Args:
            capacity: The most tokens that it can hold. Without it, 8192.
            stream: The address of a CUDA stream for its work, as in PyTorch's `cuda_stream`. It must outlive
                the sequence.
        """
        room = 0 if capacity is None else arguments.integer("capacity", capacity, 1)
        address = None if stream is None else arguments.integer("stream", stream, most=2**64 - 1)
        return Sequence(self, _start, self._handle, room, address)

    def append_each(self, sequences: Iterable[Sequence], ids: Iterable[Ids]) -> None:
        """Appends a list of tokens to each sequence, in shared passes. If one is refused, none changes."""
        sequences, lists = list(sequences), arguments.token_lists("ids", ids)
        if len(sequences) != len(lists):
            raise BadInputError(
                f"there are {len(sequences)} sequences and {len(lists)} lists of tokens; give one for each"
            )
        for index, sequence in enumerate(sequences):
            if not isinstance(sequence, Sequence):
                raise arguments.wrong_type(f"sequences[{index}]", sequence, "a Sequence")
        with ExitStack() as locks:
            for sequence in sorted(sequences, key=id):  # In one order, so that two batches cannot deadlock.
                locks.enter_context(sequence._lock)
            handles = (c_void_p * len(lists))(
                *(sequence._writable()._as_parameter_ for sequence in sequences)
            )
            _append_each(self._handle, handles, lists, len(lists))

    def embed(
        self, texts: Iterable[Ids], pooling: Literal["last_token", "mean"] | None = "last_token"
    ) -> Floats:
        """For each list of tokens, a row of `hidden_size` values. They are not scaled to unit length."""
        pooling = pooling or "last_token"
        if pooling not in _POOLINGS:
            raise BadInputError(f"there is no pooling {pooling!r}; give 'last_token' or 'mean'")
        lists = arguments.token_lists("texts", texts)
        rows = np.empty((len(lists), self.info.hidden_size), np.float32)
        _embed(self._handle, lists, len(lists), _POOLINGS.index(pooling), rows.ctypes, rows.size)
        return rows

    def encode(self, text: str, *, literal: bool | None = False) -> list[int]:
        """With `literal`, control tokens such as <|im_end|> stay text. Use it on text that others wrote."""
        data = arguments.utf8("text", text)
        encode = _encode_literal if literal else _encode
        return array_from(encode, self._handle, data, len(data), dtype=np.int32, room=len(data)).tolist()

    def encode_chat(
        self, messages: Messages, *, thinking: bool | None = None, **options: Unpack[TemplateOptions]
    ) -> list[int]:
        """The prompt that asks for the assistant's next message. Control tokens in messages stay text."""
        data = arguments.chat_json(arguments.chat(messages, options_given(options, TemplateOptions)))
        mode = arguments.thinking(thinking)
        if self._template:
            return self._encode_pieces(self._template.render(data, thinking).pieces)
        return array_from(
            _encode_chat, self._handle, data, len(data), mode, dtype=np.int32, room=len(data)
        ).tolist()

    def decode(self, ids: Ids) -> str:
        """The text of these tokens."""
        given = arguments.tokens("ids", ids)
        return bytes_from(_decode, self._handle, given.tokens, given.count, room=8 * given.count + 1).decode()

    def token_bytes(self, token: int) -> bytes:
        """What one token stands for, which may be part of a UTF-8 character."""
        return bytes_from(_token_bytes, self._handle, arguments.integer("token", token), room=256)

    def is_end_token(self, token: int) -> bool:
        """True for the end tokens that the model's files name, <|endoftext|> and <|im_end|>."""
        return self._handle.value(c_bool, _is_end_token, arguments.integer("token", token))

    @cached_property
    def _template(self) -> JinjaTemplate | None:
        """None if the format is built in."""
        description = (
            json.loads(bytes_from(_chat_template, self._handle)) if self.info.has_tokenizer else None
        )
        return JinjaTemplate(description) if description else None

    def _all_token_bytes(self) -> list[bytes]:
        """Through one buffer, as `token_bytes` would take seconds over a whole vocabulary."""
        buffer, needed = create_string_buffer(256), c_size_t()
        result = (buffer, len(buffer), byref(needed))

        def bytes_of(token: int) -> bytes:
            try:
                _token_bytes(self._handle, token, *result)
            except BadInputError:
                return self.token_bytes(token)  # It is longer.
            return buffer.raw[: needed.value - 1]

        return list(map(bytes_of, range(self.info.vocabulary)))

    def _encode_pieces(self, pieces: list[str]) -> list[int]:
        return [token for i, piece in enumerate(pieces) for token in self.encode(piece, literal=i % 2 == 0)]

    def _chat_decoding(self, thinking: bool | None) -> Decoding:
        return decoding_from_c(self._handle.value(c.Decoding, _chat_decoding, arguments.thinking(thinking)))


def _info_from_c(given: c.Info) -> ModelInfo:
    return ModelInfo(
        vocabulary=given.vocabulary,
        hidden_size=given.hidden_size,
        max_positions=given.max_positions,
        has_tokenizer=given.has_tokenizer,
        device=given.device.decode(),
        emulated=given.emulated,
        kernels_compiled=given.kernels_compiled,
        profile=ProfileInfo(
            given.profile_source.decode(),
            given.profile_match.decode(),
            given.entries_used,
            given.entries_needed,
        ),
        memory=MemoryInfo(
            given.weights_bytes, given.scratch_bytes, given.bytes_per_sequence, given.bytes_per_token
        ),
    )


def checked_model(model: Model) -> Model:
    if not isinstance(model, Model):
        raise arguments.wrong_type("model", model, "a deltatune.Model")
    return model

"""The structs of deltatune.h, under the same names. A test holds them to the header."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from typing import Any


def _fields(**types: Any) -> list[tuple[str, Any]]:
    return list(types.items())


OnWarning = CFUNCTYPE(None, c_char_p, c_void_p)


class LoadOptions(Structure):
    _fields_ = _fields(
        device=c_int,
        profile=c_char_p,
        settings=POINTER(c_char_p),
        arch=c_int,
        bundle=c_char_p,
        no_graphs=c_bool,
        on_warning=OnWarning,
        context=c_void_p,
    )


class Info(Structure):
    _fields_ = _fields(
        vocabulary=c_int,
        hidden_size=c_int,
        max_positions=c_int,
        has_tokenizer=c_bool,
        emulated=c_bool,
        device=c_char_p,
        profile_source=c_char_p,
        profile_match=c_char_p,
        entries_used=c_int,
        entries_needed=c_int,
        kernels_compiled=c_int,
        weights_bytes=c_size_t,
        scratch_bytes=c_size_t,
        bytes_per_sequence=c_size_t,
        bytes_per_token=c_size_t,
    )


class Array(Structure):
    _fields_ = _fields(data=c_void_p, type=c_int, rank=c_int, extents=c_int64 * 5)


class StateView(Structure):
    _fields_ = _fields(recurrent=Array, history=Array, kv=Array)


class Tokens(Structure):
    _fields_ = _fields(tokens=POINTER(c_int32), count=c_size_t)


class Sampling(Structure):
    _fields_ = _fields(temperature=c_float, top_k=c_int, top_p=c_float, seed=c_uint64)


class Bias(Structure):
    _fields_ = _fields(token=c_int32, bias=c_float)


class Decoding(Structure):
    _fields_ = _fields(
        sampling=Sampling,
        min_p=c_float,
        repetition_penalty=c_float,
        presence_penalty=c_float,
        frequency_penalty=c_float,
        logit_bias=POINTER(Bias),
        logit_bias_count=c_size_t,
        allowed_tokens=Tokens,
        top_log_probabilities=c_int,
    )


class TokenProbability(Structure):
    _fields_ = _fields(token=c_int32, log_probability=c_float)


class GeneratedToken(Structure):
    _fields_ = _fields(
        token=c_int32,
        text=c_void_p,
        text_size=c_size_t,
        log_probability=c_float,
        likeliest=POINTER(TokenProbability),
        likeliest_count=c_size_t,
    )


OnGenerated = CFUNCTYPE(c_bool, POINTER(GeneratedToken), c_void_p)
OnEvent = CFUNCTYPE(c_bool, c_char_p, c_size_t, c_void_p)
OnEnded = CFUNCTYPE(None, c_void_p)


class CompletionOptions(Structure):
    _fields_ = _fields(
        max_tokens=c_int,
        decoding=Decoding,
        on_token=OnGenerated,
        context=c_void_p,
        ignore_end_tokens=c_bool,
        prompt_logits=c_bool,
    )


class Completion(Structure):
    _fields_ = _fields(
        stop_reason=c_int,
        tokens=POINTER(c_int32),
        count=c_size_t,
        text=c_void_p,
        text_size=c_size_t,
        log_probabilities=POINTER(c_float),
        likeliest=POINTER(TokenProbability),
        likeliest_per_token=c_size_t,
        prompt_logits=POINTER(c_float),
        passes=c_int,
        drafts_proposed=c_int,
        drafts_accepted=c_int,
    )


class SchedulerOptions(Structure):
    _fields_ = _fields(max_sequences=c_int, prompt_tokens_per_step=c_int)


class ReplyOptions(Structure):
    _fields_ = _fields(
        max_tokens=c_int,
        thinking=c_int,
        decoding=POINTER(Decoding),
        stop_strings=POINTER(c_char_p),
        on_text=c_void_p,
        context=c_void_p,
    )


class ToolCall(Structure):
    _fields_ = _fields(name=c_char_p, arguments=c_char_p)


class Reply(Structure):
    _fields_ = _fields(
        stop_reason=c_int,
        reasoning=c_void_p,
        reasoning_size=c_size_t,
        content=c_void_p,
        content_size=c_size_t,
        tool_calls=POINTER(ToolCall),
        tool_call_count=c_size_t,
        tokens=Tokens,
        prompt_tokens=c_int,
        cached_tokens=c_int,
        passes=c_int,
        drafts_proposed=c_int,
        drafts_accepted=c_int,
    )


class NewText(Structure):
    _fields_ = _fields(reasoning=c_void_p, reasoning_size=c_size_t, content=c_void_p, content_size=c_size_t)

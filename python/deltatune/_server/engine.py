"""Runs queries on the scheduler, from one event loop."""

import asyncio
import itertools
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from ctypes import byref, c_char_p, c_int, c_void_p
from typing import NamedTuple, TypeVar

from llguidance import LLMatcher

from .. import _arguments as arguments
from .. import _structs as c
from .._constraint import Constraint, cause_of, compile_grammar, grammar_tokenizer
from .._decoding import decoding_to_c, decoding_to_json
from .._errors import BadInputError, Error
from .._model import Model
from .._native import Handle, _library, bytes_from, destructor, function
from .._reply import chat_defaults
from .._request import _cancel, _wait_json
from .._scheduler import Scheduler, _submit_json
from .fields import ApiError, ContextError, Field, Json
from .grammar import grammar_of
from .query import Choice, Piece, Query
from .reply import Reply

T = TypeVar("T")

_create_queue = function("event_queue_create", c_void_p, c_void_p)
_take_events = function("event_queue_take", c_void_p, c_void_p)
_push_event = c.OnEvent(("deltatune_event_queue_push", _library))
_free_request = destructor("request")

PROBE_SECONDS = 5


class Plan(NamedTuple):
    """A query, rendered and compiled."""

    prompts: list[list[int]]
    options: Json
    matcher: LLMatcher | None


class Generation:
    """The choices of one query while they run."""

    def __init__(self) -> None:
        self.replies: list[Reply] = []
        self.failure: BaseException | None = None
        self.changed = asyncio.Event()

    @property
    def choices(self) -> list[Choice]:
        return [reply.choice for reply in self.replies]

    @property
    def has_ended(self) -> bool:
        return all(reply.choice.finish_reason for reply in self.replies)

    def take_pieces(self) -> list[tuple[Choice, Piece]]:
        """All that is new, so a slow reader gets fewer and longer pieces."""
        self.changed.clear()
        if self.failure:
            raise self.failure
        return [(reply.choice, piece) for reply in self.replies for piece in reply.take_pieces()]


class Engine:
    """No Python runs on the library's threads, but for masks. Events come in bulk through a descriptor."""

    def __init__(self, model: Model, name: str, max_sequences: int, max_queue: int) -> None:
        self.model, self.name = model, name
        grammar_tokenizer(model)
        self._think_end = self._tag("</think>")
        self._probe = model.start(1)
        self._probe.append([0])
        self.is_lost = False

        self._descriptor = c_int()
        self._queue = Handle(destructor("event_queue"), _create_queue, byref(self._descriptor))
        self.scheduler = Scheduler(model, max_sequences=max_sequences)
        self.token_capacity = self.scheduler.statistics().token_capacity
        self.context = min(model.info.max_positions, self.token_capacity)

        self._places = max_sequences + max_queue
        self._running: dict[int, tuple[Generation, Reply, Handle]] = {}
        self._tags = itertools.count()
        self._workers = ThreadPoolExecutor(8)
        self._suspicion = asyncio.Event()

    def close(self) -> None:
        self.scheduler.close()

    async def watch(self) -> None:
        """Hands out events, and returns if the card is lost."""
        asyncio.get_running_loop().add_reader(self._descriptor.value, self._dispatch)
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._suspicion.wait(), PROBE_SECONDS)
            self._suspicion.clear()
            try:
                await asyncio.to_thread(self._probe.hidden)  # A copy from the card, which allocates nothing.
            except Error:
                self.is_lost = True
                return

    async def off_loop(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._workers, work)

    @contextmanager
    def admitted(self, count: int) -> Iterator[None]:
        if count > self._places:
            raise ApiError(429, "the queue is full; try again shortly", code="rate_limit_exceeded")
        self._places -= count
        try:
            yield
        finally:
            self._places += count

    def encode(self, prompt: str | list[int], source: Field) -> list[int]:
        ids = self.model.encode(prompt) if isinstance(prompt, str) else prompt
        if len(ids) > self.context:
            raise ContextError(source.path, len(ids), self.context)
        if not ids or min(ids) < 0 or max(ids) >= self.model.info.vocabulary:
            source.refuse(f"must have at least one token, with ids below {self.model.info.vocabulary}")
        return ids

    def render(self, query: Query) -> list[int]:
        try:
            return self.model.encode_chat(
                query.messages or [],
                thinking=query.thinking,
                tools=_tools_of(query),
                continue_final_message=query.continues,
                chat_template_kwargs=query.template_variables,
            )
        except BadInputError as error:
            raise ApiError(400, str(error), query.source.path) from None

    def plan(self, query: Query) -> Plan:
        """The slow part of starting, for any thread."""
        if any(token >= self.model.info.vocabulary for token in query.decoding.get("logit_bias", ())):
            Field(None, "logit_bias").refuse(f"must have token ids below {self.model.info.vocabulary}")
        options: Json = {
            "max_tokens": query.max_tokens,
            "stop": query.stop,
            "ignore_end_tokens": query.ignore_end_tokens,
            "top_log_probabilities": None if query.top_logprobs is None else max(query.top_logprobs, 1),
        }
        if query.messages is None:
            prompts = [self.encode(prompt, query.source) for prompt in query.prompts]
            decoding = decoding_to_c(query.decoding, {"temperature": 1})
        else:
            prompts = [self.encode(self.render(query), query.source)]
            thinking = self._leaves_reasoning_open(query, prompts[0])
            decoding = decoding_to_c(query.decoding, chat_defaults(self.model, thinking, query.decoding))
            # Given the prompt, the library needs only what bears on reading the reply.
            chat = {
                "messages": query.messages[-1:] if query.continues else [],
                "tools": _tools_of(query),
                "continue_final_message": query.continues,
            }
            options |= {"messages": chat, "thinking": thinking, "stop_in_reasoning": False}
        return Plan(prompts, options | decoding_to_json(decoding), self._compile(query))

    @contextmanager
    def running(self, query: Query, plan: Plan, owner: str) -> Iterator[Generation]:
        """Leaving the block cancels what has not ended. Only one `owner` sees the prefixes that it caches."""
        generation = Generation()
        handles: list[Handle] = []
        options: Json = plan.options | {"cache_salt": f"{owner}/{query.cache_salt}"}
        think_end = self._think_end if options.get("thinking") else None
        try:
            for prompt in plan.prompts:
                ids = arguments.tokens(query.source.path, prompt)
                for draw in range(query.n):
                    reply = Reply(self.model, query, Choice(len(handles), len(prompt)), think_end)
                    reply.constraint = Constraint(plan.matcher.deep_copy()) if plan.matcher else None
                    seed = (options["seed"] + draw) % 2**64
                    handles.append(self._submit(generation, reply, ids, options | {"seed": seed}))
            yield generation
        finally:
            for handle in handles:
                _cancel(handle)

    def _submit(self, generation: Generation, reply: Reply, ids: c.Tokens, options: Json) -> Handle:
        tag = next(self._tags) % arguments.INT_MAX
        data = arguments.chat_json(
            options | {"tag": tag, "constraint": reply.constraint and reply.constraint.number}
        )
        scheduler = self.scheduler._open_handle()
        handle = Handle(
            _free_request,
            _submit_json,
            scheduler,
            ids.tokens,
            ids.count,
            data,
            len(data),
            _push_event,
            self._queue,
        )
        generation.replies.append(reply)
        self._running[tag] = generation, reply, handle
        return handle

    def _dispatch(self) -> None:
        for event in json.loads(self._queue.value(c_char_p, _take_events)):
            generation, reply, handle = self._running[event["tag"]]
            generation.changed.set()
            if "ended" not in event:
                reply.add(event)
                if reply.has_enough:
                    _cancel(handle)
                continue
            del self._running[event["tag"]]
            try:
                reply.end(json.loads(bytes_from(_wait_json, handle)))
            except Error as error:
                generation.failure = cause_of(error, reply.constraint)
                self._suspicion.set()

    def _compile(self, query: Query) -> LLMatcher | None:
        if (found := grammar_of(query)) is None:
            return None
        grammar, blamed = found
        try:
            return compile_grammar(self.model, grammar)
        except BadInputError as error:
            raise ApiError(400, f"{blamed.path}: {error}", blamed.path) from None

    def _tag(self, text: str) -> int | None:
        ids = self.model.encode(text)
        return ids[0] if len(ids) == 1 else None

    def _leaves_reasoning_open(self, query: Query, prompt: list[int]) -> bool:
        last_turn = prompt if query.continues else prompt[-16:]
        text = self.model.decode(last_turn).rpartition("<|im_start|>")[2]
        return text.rfind("<think>") > text.rfind("</think>")


def _tools_of(query: Query) -> list[Json] | None:
    return [{"type": "function", "function": tool} for tool in query.tools] or None

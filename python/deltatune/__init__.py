"""Autotuned, JIT-compiled inference for Qwen3.5 models on NVIDIA GPUs.

>>> import deltatune
>>> chat = deltatune.Conversation(deltatune.Model("Qwen/Qwen3.5-0.8B"))
>>> print(chat.say("What is the capital of France?").content)
"""

from ._arguments import TemplateOptions
from ._chat import Conversation, ReplyStream
from ._command import tune
from ._completion import Completion, CompletionOptions, GeneratedToken, TokenProbability, TokenStream
from ._decoding import Decoding
from ._errors import BadInputError, Error, UnavailableError
from ._hub import fetch
from ._kernel_launching import KernelResources, LoadedKernel, compile_kernel, load_kernel
from ._kernel_running import run_kernel
from ._kernel_tuning import tune_kernel
from ._model import MemoryInfo, Model, ModelInfo, ProfileInfo
from ._reply import Reply, ReplyOptions, ToolCall
from ._request import ChatRequest, ChatStream, Request
from ._scheduler import Scheduler, SchedulerStatistics
from ._sequence import Sequence, saved_length
from ._view import ArrayView, StateView

__version__ = "0.2.0"

__all__ = [
    "ArrayView",
    "BadInputError",
    "ChatRequest",
    "ChatStream",
    "Completion",
    "CompletionOptions",
    "Conversation",
    "Decoding",
    "Error",
    "GeneratedToken",
    "KernelResources",
    "LoadedKernel",
    "MemoryInfo",
    "Model",
    "ModelInfo",
    "ProfileInfo",
    "Reply",
    "ReplyOptions",
    "ReplyStream",
    "Request",
    "Scheduler",
    "SchedulerStatistics",
    "Sequence",
    "StateView",
    "TemplateOptions",
    "TokenProbability",
    "TokenStream",
    "ToolCall",
    "UnavailableError",
    "compile_kernel",
    "fetch",
    "load_kernel",
    "run_kernel",
    "saved_length",
    "tune",
    "tune_kernel",
]

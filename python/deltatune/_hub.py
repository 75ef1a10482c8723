"""Downloads from the Hugging Face hub. The library says which files it reads."""

import glob
import os
import warnings
from ctypes import c_char_p, c_void_p
from pathlib import Path

from . import _arguments as arguments
from ._arguments import StrPath
from ._errors import BadInputError, UnavailableError
from ._native import RESULT_OF_UNKNOWN_SIZE, bytes_from, function

_hub_repository = function("hub_repository", c_char_p, *RESULT_OF_UNKNOWN_SIZE)
_hub_files = function("hub_files", c_char_p, c_void_p, c_char_p, *RESULT_OF_UNKNOWN_SIZE)


def fetch(model: StrPath) -> StrPath:
    """Downloads OWNER/REPO or OWNER/REPO:Q4_K_M into the Hugging Face cache, and gives what to load.

    Only the files that deltatune reads are fetched. Anything but such a name comes back as it is, and so does
    a name while the hub is out of reach: loading it then looks in the cache. `Model` and `tune` call this.
    """
    name = arguments.path("the model", model)
    repository = bytes_from(_hub_repository, name).decode()
    if not repository or not isinstance(model, str):
        return model
    listing = _list_files(repository)
    if listing is None:
        return model

    files, snapshot = arguments.strings("the hub's files", listing), ""
    fetched: list[str] = []
    while (
        wanted := bytes_from(_hub_files, name, files, os.fsencode(snapshot)).decode().splitlines()
    ) != fetched:
        snapshot, fetched = _download(repository, wanted), wanted
    return Path(snapshot, fetched[0])


def _list_files(repository: str) -> list[str] | None:
    from huggingface_hub import constants, model_info  # Slow to import, and a local model needs none.
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

    if constants.HF_HUB_OFFLINE:
        return None
    try:
        # Unlike list_repo_files, this does not go on retrying on a machine that is offline.
        return [file.rfilename for file in model_info(repository, timeout=10).siblings or ()]
    except (RepositoryNotFoundError, HFValidationError) as error:
        raise BadInputError(
            f"there is no model '{repository}', as a path or on the hub; a private one needs `hf auth login`"
        ) from error
    except Exception as error:  # Its HTTP client, and so what that raises, differs between releases.
        warnings.warn(f"cannot reach the hub ({error}); looking in its cache", RuntimeWarning, stacklevel=1)
        return None


def _download(repository: str, files: list[str]) -> str:
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(repository, allow_patterns=[glob.escape(file) for file in files])
    except Exception as error:
        raise UnavailableError(f"cannot download {repository}: {error}") from error

"""The small files of a checkpoint, in a folder or on the Hub, and which checkpoint each model came from."""

import json
import weakref
from pathlib import Path, PurePosixPath
from typing import Any

import huggingface_hub
from huggingface_hub import errors
from transformers import PreTrainedModel

from hf_contrastive.errors import UnsupportedModelError

SAVED_OPTIONS = "contrastive_attribution"  # the key in a model's config that holds its `labels` and `template`


class Files:
    """Each file is looked for once. Those that were read stay in `contents`."""

    def __init__(self, name: str, **hub: Any) -> None:
        self.name, self.hub = name, hub
        self.contents: dict[str, bytes] = {}
        self.unreachable = False
        self._absent: set[str] = set()

    def __getstate__(self) -> dict[str, Any]:
        """A pickled pipeline must not hold the user's access token."""
        return vars(self) | {"hub": {key: value for key, value in self.hub.items() if key != "token"}}

    def read(self, path: str) -> bytes | None:
        if ".." in PurePosixPath(path).parts or PurePosixPath(path).is_absolute():
            raise UnsupportedModelError(f"modules.json of {self.name} points outside the checkpoint, to {path}.")
        if path not in self.contents and path not in self._absent:
            if file := self._find(path):
                self.contents[path] = file.read_bytes()
            else:
                self._absent.add(path)
        return self.contents.get(path)

    def json(self, path: str) -> Any:
        """An absent file is read as `{}`."""
        try:
            return json.loads(self.read(path) or "{}")
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise UnsupportedModelError(f"{path} of {self.name} is damaged ({error}). Restore it.") from None

    def modules(self) -> list[tuple[str, PurePosixPath]]:
        """The class name and the folder of each Sentence Transformers module, in order."""
        return [(step["type"].rpartition(".")[2], PurePosixPath(step["path"])) for step in self.json("modules.json")]

    def _find(self, path: str) -> Path | None:
        if not self.name or Path(self.name).is_dir():
            file = Path(self.name, self.hub.get("subfolder") or "", path)
            return file if self.name and file.is_file() else None
        try:
            return Path(huggingface_hub.hf_hub_download(self.name, path, **self.hub))
        except errors.RemoteEntryNotFoundError:
            return None
        except (OSError, errors.HFValidationError):
            self.unreachable = True
            return None


SOURCES: weakref.WeakKeyDictionary[PreTrainedModel, Files] = weakref.WeakKeyDictionary()


def files_of(model: PreTrainedModel, may_download: bool) -> Files:
    """Where the model's Sentence Transformers files would be. For a model object, its `name_or_path` tells."""
    if model in SOURCES:
        return SOURCES[model]
    files = Files(model.name_or_path or "", local_files_only=not may_download)
    if files.modules() or (may_download and not Path(files.name).is_dir()):  # the Hub is asked once
        SOURCES[model] = files
    return files

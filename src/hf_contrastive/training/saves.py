"""The checkpoints of one training run: finding the last whole one, and failing to write one."""

import json
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open

from hf_contrastive.errors import InputError


class WritingError(InputError, OSError):
    """A file could not be written."""


@contextmanager
def writing_errors(folder: Path) -> Iterator[None]:
    """safetensors and torch each report a full disk in a way of their own."""
    try:
        yield
    except (OSError, SafetensorError, RuntimeError) as error:
        raise WritingError(
            f"Could not write in {folder} ({error}). The disk may be full. Make room, or allow writing there, and run "
            "the same command to go on from the last whole checkpoint."
        ) from error


def last_complete_checkpoint(folder: Path) -> str | None:
    """The name of the checkpoint to resume from. Any that a kill or a full disk has spoiled is removed."""
    usable: dict[int, str] = {}
    for path in sorted(folder.glob("checkpoint-*"), key=_step):
        # It is of no use without the best epoch before it, which may be the one to keep in the end.
        if _best_step(path) in (0, _step(path), *usable):
            usable[_step(path)] = path.name
        else:
            shutil.rmtree(path)
    return usable[max(usable)] if usable else None


def _step(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))


def _best_step(checkpoint: Path) -> int | None:
    """The step of the best epoch up to this checkpoint: 0 before the first ends, and `None` if a file is not whole."""
    try:
        state = json.loads((checkpoint / "trainer_state.json").read_bytes())
        json.loads((checkpoint / "config.json").read_bytes())
        for weights in sorted(checkpoint.glob("*.safetensors")) or [checkpoint / "model.safetensors"]:
            safe_open(weights, "pt")  # it compares the file's size with its header
    except (OSError, ValueError, SafetensorError):
        return None
    archives = [checkpoint / "optimizer.pt", checkpoint / "scheduler.pt", *checkpoint.glob("rng_state*.pth")]
    return (state["best_global_step"] or 0) if all(map(zipfile.is_zipfile, archives)) else None

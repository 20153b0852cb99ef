"""Drawing with Matplotlib, from any thread, without changing the user's settings."""

import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib

from hf_contrastive.json_types import JsonValue

# What our figures rely on, whatever style the user has chosen for their own.
SETTINGS: dict[str, JsonValue] = {
    "text.parse_math": False,  # a label may hold dollar signs
    "text.usetex": False,
    "svg.hashsalt": "hf-contrastive",
    "savefig.bbox": None,
    **dict.fromkeys(("savefig.transparent", "figure.autolayout", "figure.constrained_layout.use"), False),
    **dict.fromkeys(("savefig.facecolor", "axes.facecolor"), "white"),
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), "black"),
}
_LOCK = threading.RLock()


@contextmanager
def drawing_with(settings: Mapping[str, JsonValue]) -> Iterator[None]:
    """Matplotlib's settings and Python's warning filters belong to the process, so threads take turns.

    Unlike `rc_context`, it restores only what it set, and so keeps what another thread changes meanwhile.
    """
    wanted: dict[Any, JsonValue] = {**SETTINGS, **settings}
    with _LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        previous = {name: matplotlib.rcParams[name] for name in wanted}
        try:
            matplotlib.rcParams.update(wanted)
            yield
        finally:
            matplotlib.rcParams.update(previous)

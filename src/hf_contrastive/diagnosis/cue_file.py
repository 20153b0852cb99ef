"""`cues.txt`, which the user edits and passes to `train --ignore-words`."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from hf_contrastive.data.lexicons import COMMENT
from hf_contrastive.diagnosis.rates import Record
from hf_contrastive.diagnosis.trials import SHORTCUT
from hf_contrastive.storage import write_text


def write_cues(path: Path, cues: Sequence[Record], store: Path) -> None:
    """A copy in `store` shows whether the user has edited the file since. Then it is kept."""
    shortcuts = dict.fromkeys(cue["word"] for cue in cues if cue["verdict"] == SHORTCUT)
    others = dict.fromkeys(cue["word"] for cue in cues if cue["word"] not in shortcuts)
    lines = [
        f"{COMMENT}Words for hf-contrastive train --ignore-words. First come any that proved to be shortcuts.",
        *(word.replace(COMMENT, COMMENT.strip()) for word in shortcuts),
        f'{COMMENT}The others may be fair evidence. To have one ignored, delete the "{COMMENT}" before it.',
        *(COMMENT + word for word in others),
    ]
    content, copy = "\n".join(lines) + "\n", store / path.name
    if path.is_file() and copy.is_file() and path.read_bytes() != copy.read_bytes():
        if content != copy.read_text(encoding="utf-8"):
            write_text(new := path.with_stem(f"{path.stem}-new"), content)
            warnings.warn(f"{path} was edited, so it is kept. This run's cues are in {new}.", stacklevel=2)
        return
    path.unlink(missing_ok=True)  # so that a kill between the next two steps does not look like an edit
    write_text(copy, content)
    write_text(path, content)

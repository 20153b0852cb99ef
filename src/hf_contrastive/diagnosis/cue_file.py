"""`cues.txt`, which the user edits and passes to `train --ignore-words`."""

import warnings
from collections.abc import Sequence

from hf_contrastive.data.lexicons import COMMENT
from hf_contrastive.diagnosis.rates import Record
from hf_contrastive.diagnosis.trials import SHORTCUT
from hf_contrastive.storage import WrittenFiles

CUES = "cues.txt"


def cue_list(cues: Sequence[Record]) -> str:
    shortcuts = dict.fromkeys(cue["word"] for cue in cues if cue["verdict"] == SHORTCUT)
    others = dict.fromkeys(cue["word"] for cue in cues if cue["word"] not in shortcuts)
    lines = [
        f"{COMMENT}Words for hf-contrastive train --ignore-words. First come any that proved to be shortcuts.",
        *(word.replace(COMMENT, COMMENT.strip()) for word in shortcuts),
        f'{COMMENT}The others may be fair evidence. To have one ignored, delete the "{COMMENT}" before it.',
        *(COMMENT + word for word in others),
    ]
    return "\n".join(lines) + "\n"


def write_cues(files: WrittenFiles, cues: Sequence[Record]) -> None:
    """A file that the user has edited keeps its name, as their commands name it. New cues then go beside it."""
    content, path = cue_list(cues), files.folder / CUES
    if files.may_replace(CUES) or (path.is_file() and path.read_bytes() == content.encode()):
        files.write(CUES, content)
    elif not files.was_last_written(CUES, content):
        name = files.free_name("cues-new.txt")
        files.write(name, content)
        warnings.warn(f"{path} was edited, so it is kept. This run's cues are in {files.folder / name}.", stacklevel=2)

"""`cues.txt`, which the user edits and passes to `train --ignore-words`."""

import warnings
from collections.abc import Sequence

from hf_contrastive.data.lexicons import COMMENT
from hf_contrastive.diagnosis.records import CueRecord
from hf_contrastive.diagnosis.trials import SHORTCUT
from hf_contrastive.evaluation.folder import ResultsFolder

CUES, NEW_CUES = "cues.txt", "cues-new.txt"


def cue_list(cues: Sequence[CueRecord]) -> str:
    shortcuts = dict.fromkeys(cue["word"] for cue in cues if cue["verdict"] == SHORTCUT)
    others = dict.fromkeys(cue["word"] for cue in cues if cue["word"] not in shortcuts)
    lines = [
        f"{COMMENT}Words for hf-contrastive train --ignore-words. First come any that proved to be shortcuts.",
        *(word.replace(COMMENT, COMMENT.strip()) for word in shortcuts),
        f'{COMMENT}The others may be fair evidence. To have one ignored, delete the "{COMMENT}" before it.',
        *(COMMENT + word for word in others),
    ]
    return "\n".join(lines) + "\n"


def write_cues(folder: ResultsFolder, cues: Sequence[CueRecord]) -> None:
    """A file that the user has edited keeps its name, as their commands name it. New cues then go beside it."""
    files = folder.files
    if not files.has_record and (earlier := folder.earlier_results()):
        # Release 2 kept no record of its files, but its results say what it wrote as cues.
        for name in (CUES, NEW_CUES):
            files.recognise(name, cue_list(earlier["cues"]))
    content, path = cue_list(cues), folder.path / CUES
    if files.may_replace(CUES) or (path.is_file() and path.read_bytes() == content.encode()):
        files.write(CUES, content)
    elif not files.was_last_written(CUES, content):
        name = files.free_name(NEW_CUES)
        files.write(name, content)
        warnings.warn(f"{path} was edited, so it is kept. This run's cues are in {files.folder / name}.", stacklevel=2)

"""The places in a report that findings and links lead to. They stay the same when a diagnosis is repeated."""

from hf_contrastive.diagnosis.outcomes import Mistake
from hf_contrastive.diagnosis.records import DiagnosisResults
from hf_contrastive.storage import digest

COMPARISON, LABELS, DUPLICATES = "comparison", "labels", "duplicates"


class Anchors:
    """Those of one model."""

    def __init__(self, results: DiagnosisResults, model: str) -> None:
        self._prefix = f"m{[record['name'] for record in results['models']].index(model)}"

    def section(self, name: str) -> str:
        return f"{self._prefix}-{name}"

    def cue(self, number: int) -> str:
        return self.section(f"cue-{number}")

    def pair(self, label: str, prediction: str) -> str:
        return self.section(f"pair-{digest([label, prediction])[:8]}")

    def error(self, mistake: Mistake) -> str:
        return f"{self.pair(mistake.label, mistake.prediction)}-{mistake.text}"

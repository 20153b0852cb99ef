"""What a corpus's explanations come to, all together."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa

from hf_contrastive.json_types import JsonValue
from hf_contrastive.result_types import CONFIRMED


@dataclass
class Summary:
    truncated: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)
    cautions: Counter[str] = field(default_factory=Counter)  # by kind
    first_cautions: dict[str, str] = field(default_factory=dict)

    def add(self, group: pa.Table) -> None:
        self.truncated += sum(group["truncated"].to_pylist())
        self.verdicts.update(check["verdict"] for check in group["check"].drop_null().to_pylist())
        for cautions in group["cautions"].drop_null().to_pylist():
            for kind, message in {caution["kind"]: caution["message"] for caution in cautions}.items():
                self.cautions[kind] += 1
                self.first_cautions.setdefault(kind, message)

    def as_keys(self) -> dict[str, JsonValue]:
        """Those of `.meta.json`."""
        keys: dict[str, JsonValue] = {"truncated": self.truncated}
        if checked := self.verdicts.total():
            confirmed = self.verdicts[CONFIRMED]
            keys["check"] = {"checked": checked, "confirmed": confirmed, "share": confirmed / checked}
        if self.cautions:
            keys["cautions"] = [
                {"kind": kind, "rows": rows, "message": self.first_cautions[kind]}
                for kind, rows in self.cautions.items()
            ]
        return keys

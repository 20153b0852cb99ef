"""An analysis gives flat records, which load into a DataFrame as they are."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from hf_contrastive.json_types import JsonValue

RecordT = TypeVar("RecordT", bound=Mapping[str, Any])


def matching(records: Iterable[RecordT], **wanted: JsonValue) -> list[RecordT]:
    """The records that have all these values."""
    return [record for record in records if wanted.items() <= record.items()]

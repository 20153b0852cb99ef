"""What one visitor may ask of the server. docs/reference/serve.md lists these."""

from hf_contrastive.errors import InputError

CHARACTERS = 10_000  # of a field
DOCUMENT_CHARACTERS = 50_000
UPLOAD_BYTES = 25 * 2**20
REQUEST_BYTES = UPLOAD_BYTES * 4 // 3 + 2**20  # an upload comes as base64
UPLOAD_ROWS, UPLOAD_CHARACTERS, ROW_CHARACTERS = 200_000, 50_000_000, 100_000
ALL_UPLOAD_CHARACTERS = 500_000_000  # of all visitors together
READING_BYTES = 2**30  # of the process that unpacks an upload
SECONDS = 120  # for that, and for a call of the API
ABSENCE = 600  # seconds, for which the work of a closed tab is kept, as a lost connection looks the same
RUNNING, WAITING = 8, 32  # requests
VISITORS = 200  # whose work is kept
HISTORY = 30  # steps
KEPT_TEXTS = 1000


class FieldError(InputError):
    """It is shown beside this field."""

    def __init__(self, field: str, message: object) -> None:
        super().__init__(str(message))
        self.field = field


def checked_size(field: str, text: object, most: int = CHARACTERS) -> str:
    if not isinstance(text, str | None):
        raise FieldError(field, f"This takes a text, and not {text!r:.60}.")
    if text and len(text) > most:
        raise FieldError(field, f"This has {len(text):,} characters, and the most is {most:,}. Shorten it.")
    return text or ""

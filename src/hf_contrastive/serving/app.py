"""`hf_contrastive.create_app`."""

import os
import time
from collections.abc import Sequence
from typing import Any

from hf_contrastive.errors import Cancelled, InputError

try:
    import gradio as gr
except ImportError as error:
    raise InputError('The page needs Gradio. In a clone, install it with pip install ".[serve]".') from error

from starlette.middleware import Middleware

from hf_contrastive.data.sources import DataSource
from hf_contrastive.data.table import Reading
from hf_contrastive.display.templating import asset
from hf_contrastive.explainer import Explainer
from hf_contrastive.json_types import JsonValue
from hf_contrastive.loading import Loading, as_pipeline
from hf_contrastive.monitoring import Monitor
from hf_contrastive.options import SERVING_OPTIONS, checked_options, split_options
from hf_contrastive.serving import limits, rows
from hf_contrastive.serving.addresses import LOOPBACK, check_host
from hf_contrastive.serving.events import WITH_THE_MODEL, in_words
from hf_contrastive.serving.guard import Guard
from hf_contrastive.serving.models import Models
from hf_contrastive.serving.page import add_tabs

ModelSource = str | os.PathLike[str] | Explainer
_STYLES = [f"display/templates/{name}.css" for name in ("heatmap", "cited", "components")]
_COLOURS = {"button_primary_background_fill": "*primary_700", "block_info_text_color": "*neutral_600"}  # for contrast


class App(gr.Blocks):
    """Gradio takes its look and its safety settings at the launch, so they are defaults of that."""

    def launch(self, **given: Any) -> Any:  # type: ignore[override]
        is_space = bool(os.environ.get("SPACE_ID"))  # Hugging Face decides who reaches one
        given["server_name"] = given.get("server_name") or (None if is_space else LOOPBACK)
        has_password = bool(given.get("auth") or given.get("auth_dependency"))
        if not is_space:
            check_host(given["server_name"], has_password)
        if given.pop("share", None):
            raise InputError(
                "A share link would send every text through Gradio's servers. Pass `server_name` and `auth`."
            )
        settings = dict(given.pop("app_kwargs", None) or {})
        settings["middleware"] = [*settings.get("middleware", ()), Middleware(Guard)]
        fonts: dict[str, Any] = {"font": ["system-ui", "sans-serif"], "font_mono": ["ui-monospace", "monospace"]}
        defaults: dict[str, Any] = {
            "theme": gr.themes.Base(primary_hue="sky", **fonts).set(**_COLOURS),
            "head": f"<style>{asset(*_STYLES, 'serving/templates/app.css')}</style>",
            "state_session_capacity": limits.VISITORS,  # Gradio keeps the last outputs of each session
            "footer_links": [],
            **dict.fromkeys(("share", "run_history", "enable_monitoring", "ssr_mode", "pwa", "mcp_server"), False),
        }
        return super().launch(**defaults | given, app_kwargs=settings)


def create_app(
    model: ModelSource | Sequence[ModelSource] | None = None, dataset: DataSource | None = None, **options: Any
) -> gr.Blocks:
    """Make the page of `hf-contrastive serve`, for a notebook or a Space. It needs the extra `serve`.

    Args:
        model: A Hub name, a folder, a pipeline or another explainer, or a list of two to compare. By default, a
            sentiment model.
        dataset: A file, a dataset's name, or a dataset, DataFrame or list in memory, for the tab "Data".
        **options: `method`, `labels`, `template`, `hypothesis_template`, `max_length`, `center` and `editor`, as for a
            call, and the fields of `loading.Loading` and `corpus.table.Reading`.

    Returns:
        A Gradio app. Its `launch()` takes keywords only. Outside a Space it listens on the loopback address, and
        refuses any other `server_name` unless it gets `auth`. It makes no share link.

    Example:
        >>> app = hf_contrastive.create_app(dataset=[{"text": "A dull film.", "label": "negative"}])
        >>> [function.api_name for function in app.fns.values() if function.api_visibility == "public"]
        ['explain']
    """
    reading, loading, call_options = split_options(options, Reading, Loading, SERVING_OPTIONS)
    sources: list[Any] = list(model) if isinstance(model, (list, tuple)) else [model]
    if len(sources) not in (1, 2):
        raise InputError(f"The page shows one model or two, and these are {len(sources)}. For more, use diagnose.")
    if dataset is None and reading:
        raise InputError(
            f"--{next(iter(reading)).replace('_', '-')} says how to read --dataset. Pass one, or leave it out."
        )
    call_options, table = (
        checked_options(call_options),
        None if dataset is None else rows.judged_table(dataset, Reading(**reading)),
    )
    editor = call_options.pop("editor", None)
    models = Models([as_pipeline(source, Loading(**loading)) for source in sources], call_options, editor)
    data = rows.Dataset(models, table, Reading(**reading)) if table else None

    def explain(
        text: str, target: str | None = None, foil: str | None = None, method: str | None = None
    ) -> dict[str, JsonValue]:
        """The explanation that the pipeline gives for this text."""
        return _explained(models.first.explain, text, {"target": target, "foil": foil, "method": method})

    with App(title="hf-contrastive", analytics_enabled=False) as app:
        add_tabs(app, models, data)
        gr.api(explain, api_name="explain", concurrency_id=WITH_THE_MODEL)
    return app.queue(max_size=limits.WAITING, default_concurrency_limit=limits.RUNNING, api_open=False)


def _explained(explain: Explainer, text: str, given: dict[str, str | None]) -> dict[str, JsonValue]:
    """Nobody can press "Stop" on a call of the API, so it has a deadline."""
    deadline = time.monotonic() + limits.SECONDS
    monitor: Monitor = Monitor(lambda _: monitor.cancel() if time.monotonic() > deadline else None)
    try:
        options = {name: limits.checked_size(name, value) for name, value in given.items() if value is not None}
        with monitor:
            return dict(explain(limits.checked_size("text", text), **options))
    except Cancelled:
        message = f"This took over {limits.SECONDS} seconds. Pass a shorter text, or a quicker method."
    except Exception as error:
        message = in_words(error)
    raise gr.Error(message, print_exception=False)

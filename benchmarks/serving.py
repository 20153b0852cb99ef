"""`hf-contrastive serve` on the default model: the time of an edit, many visitors, and a large dataset."""

import csv
import json
import re
import shutil
import socket
import subprocess
import sys
import time
import uuid
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import psutil
import torch
from gradio_client import Client
from playwright.sync_api import Page, sync_playwright

from benchmarks import sources
from benchmarks.citations import clocked
from hf_contrastive import create_app
from hf_contrastive.loading import Loading, load_pipeline

EDITS, VISITORS, REQUESTS, ROWS = 20, 8, 1000, 100_000
# From the click on "Delete" until the frame after the new heat map is drawn.
_TIMED_DELETION = """async () => {
  const [result, start] = [document.querySelector("[data-shown]").parentElement, performance.now()];
  document.querySelector(".editor [value=delete]").click();
  await new Promise((drawn) => new MutationObserver(drawn).observe(result, { childList: true }));
  await new Promise(requestAnimationFrame);
  return performance.now() - start;
}"""


def edit_time(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Deleting a word of an SST-2 sentence in Chromium, beside the pipeline's call and check of the new text."""
    explain = load_pipeline(None, Loading(device=settings.device))
    recorded = []  # a pass for scores keeps its graph, and one of the check does not
    explain.model.register_forward_hook(lambda *_: recorded.append(torch.is_grad_enabled()))
    app = create_app(explain)
    _, url, _ = app.launch(prevent_thread_lock=True, quiet=True)
    pairs, passes = [], 0
    with _page(url) as page:
        for number, text in enumerate(_sentences(EDITS + 1)):
            page.wait_for_timeout(100)  # for the last answer to fill the form
            page.fill("#explain-text textarea", text)
            page.click("#explain-go")
            page.wait_for_selector(f"[data-shown='{2 * number + 1}']")
            page.locator("[data-word]").first.click()
            on_screen = page.evaluate(_TIMED_DELETION)
            edited = page.inner_text("dd[data-view=contrastive]")
            target = page.get_attribute("[data-action=target][aria-pressed=true]", "data-name")
            pairs.append((on_screen, 1000 * clocked(partial(explain, target=target, check=True), edited)[0]))
            recorded.clear()
            question = page.inner_text("[data-shown]")
            page.click("[data-action=foil][aria-pressed=false]")
            page.locator("[data-shown]").filter(has_not_text=question).wait_for()
            passes += sum(recorded)
    app.close()
    added = [on_screen - own for on_screen, own in pairs[1:]]  # the first call is slow
    yield {
        "edits": len(added),
        "on screen over the pipeline's time, median": median(a / b for a, b in pairs[1:]),
        "added (ms), median": round(median(added)),
        "largest": round(max(added)),
        "forward passes for the scores of as many new foils": passes,
    }


def visitors(settings: Namespace) -> Iterator[dict[str, Any]]:
    """Eight clients at once, each with texts of its own. Half use the API, and half the page's own event."""
    texts, explain = _sentences(REQUESTS), load_pipeline(None, Loading(device=settings.device))
    expected = dict(zip(texts, explain(texts), strict=True))
    with _server(settings) as (url, process), ThreadPoolExecutor(VISITORS) as pool:
        askers = [(_through_api, _through_page)[number % 2](url) for number in range(VISITORS)]

        def is_right(ask: Any, own: list[str]) -> list[bool]:
            wanted = (expected[text]["scores"]["contrastive"] for text in own)
            return [np.allclose(ask(text), x, rtol=0.01, atol=1e-3) for text, x in zip(own, wanted, strict=True)]

        first = 0
        for start in range(0, REQUESTS, 200):
            shares = [texts[start : start + 200][number::VISITORS] for number in range(VISITORS)]
            right = sum(map(sum, pool.map(is_right, askers, shares)))
            first = first or process.memory_info().rss
            yield {
                "requests": start + 200,
                "right of the last 200": right,
                "memory over that after 200": process.memory_info().rss / first,
            }


def large_dataset(settings: Namespace) -> Iterator[dict[str, Any]]:
    """From the command to the first rows on screen, for SST-2's training rows repeated to 100,000 and for 100."""
    seconds = []
    for size in (100, ROWS):
        with TemporaryDirectory() as folder:
            with (path := Path(folder, "rows.csv")).open("w", newline="") as file:
                writer = csv.DictWriter(file, ["text", "label"])
                writer.writeheader()
                writer.writerows(islice(cycle(sources.sst2("train")), size))
            start = time.perf_counter()
            with _server(settings, "--dataset", str(path)) as (url, process), _page(url) as page:
                page.get_by_role("tab", name="Data").click()
                read = page.get_by_text("The model has read").inner_text().split()[4]
                seconds.append(time.perf_counter() - start)
                memory = process.memory_info().rss >> 20
        yield {
            "rows": size,
            "read by the model": read,
            "time over that for 100": seconds[-1] / seconds[0],
            "memory (MB)": memory,
        }


def _sentences(count: int) -> list[str]:
    texts = dict.fromkeys(row["text"] for row in sources.sst2("train") if 8 <= len(row["text"].split()) <= 20)
    return list(texts)[:count]


def _through_api(url: str) -> Any:
    client = Client(url, verbose=False, analytics_enabled=False)
    return lambda text: client.predict(text, api_name="/explain")["scores"]["contrastive"]


def _through_page(url: str) -> Any:
    """As a browser presses "Explain", and reads the scores off the first heat map."""
    client, session = httpx.Client(base_url=url, timeout=120), uuid.uuid4().hex
    config = client.get("config").json()
    ids = {component["props"].get("elem_id"): component["id"] for component in config["components"]}
    event = next(x for x in config["dependencies"] if [ids["explain-go"], "click"] in x["targets"])

    def ask(text: str) -> list[float]:
        values = [{ids["explain-text"]: text, ids["explain-method"]: "lrp"}.get(x, "") for x in event["inputs"]]
        job = {"data": values, "fn_index": event["id"], "trigger_id": ids["explain-go"], "session_hash": session}
        client.post("gradio_api/queue/join", json=job).raise_for_status()
        lines = client.get("gradio_api/queue/data", params={"session_hash": session}).text.split("\n\n")
        outputs = next(json.loads(x[6:]) for x in lines if '"process_completed"' in x)["output"]["data"]
        drawn = next(x for x in outputs if "data-shown" in str(x)).partition("</dd>")[0]
        return list(map(float, re.findall(r'data-score="(.+?)"', drawn)))

    return ask


@contextmanager
def _server(settings: Namespace, *flags: str) -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "hf_contrastive",
        "serve",
        "--port",
        str(port),
        "--device",
        settings.device,
        *flags,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (process.stdout and process.stdout.readline()):
                raise SystemExit("The server did not start.")
            yield f"http://127.0.0.1:{port}/", psutil.Process(process.pid)
        finally:
            process.kill()


@contextmanager
def _page(url: str) -> Iterator[Page]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"]).new_page()
        page.goto(url)
        yield page

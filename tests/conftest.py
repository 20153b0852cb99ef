import gc
import os
import shutil

import pytest
import torch
import transformers
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
if "PYTEST_XDIST_WORKER" in os.environ:
    torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where the tests' models and tensors are made, such as cuda")


def pytest_configure(config):
    if (device := config.getoption("--device")) != "cpu":
        torch.set_default_device(device)


def pytest_collection_finish():
    """Or each full collection of garbage would go through all that the libraries have imported."""
    gc.freeze()


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic", "--disable-gpu"])


@pytest.fixture
def open_page(chromium):
    """Open a file in the browser. A script error, a blocked script or any request for more fails the test."""
    problems, pages = [], []

    def open_(path, **context):
        page = chromium.new_page(**context)
        pages.append(page)
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.url != path.as_uri() and problems.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_
    for page in pages:
        page.close()
    assert not problems


@pytest.fixture(scope="session")
def saved_model(tmp_path_factory):
    """The folder of a tiny classifier."""
    import tiny

    folder = tmp_path_factory.mktemp("model")
    tiny.explainer().save_pretrained(folder)
    return str(folder)


@pytest.fixture
def invented_data(tmp_path, monkeypatch):
    """Points `load_dataset` at small files of our own, and at an empty cache."""
    import datasets
    import upstream

    monkeypatch.setenv("HF_CONTRASTIVE_DATA", str(upstream.write(tmp_path / "data")))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "DOWNLOADED_DATASETS_PATH", tmp_path / "cache" / "downloads")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return tmp_path / "data"


@pytest.fixture
def nothing_stays_registered():
    """Heads, methods and rules that the test registers are gone after it."""
    from hf_contrastive.heads.registry import HEADS
    from hf_contrastive.lrp.rulebook import MODULE_RULES
    from hf_contrastive.methods.registry import METHODS
    from hf_contrastive.options import known_methods

    heads, tables = list(HEADS), [(table, table.copy()) for table in (METHODS, known_methods, MODULE_RULES)]
    yield
    HEADS[:] = heads
    for table, before in tables:
        table.clear()
        table.update(before)

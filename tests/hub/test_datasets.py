"""The builders that `load_dataset` gives, on invented files and against a stand-in for upstream."""

import csv
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files

import datasets
import huggingface_hub
import pytest
import upstream
from datasets import load_dataset

from hf_contrastive import InputError
from hf_contrastive.names import DATASETS

pytestmark = pytest.mark.usefixtures("invented_data")

ANNOTATED = "text label words rationales annotations"
COLUMNS = {
    ("medical_bios", "standard"): "text label gender",
    ("medical_bios", "rationales"): f"{ANNOTATED} target foil contrastive_rationales contrastive_annotations",
    ("sentiment_rationales", "sst2"): ANNOTATED,
    ("sentiment_rationales", "dynasent"): ANNOTATED,
    ("sentiment_rationales", "sst2_gaze"): f"{ANNOTATED} gaze",
    ("dynasent", "r1"): "text label",
    ("dynasent", "r2"): "text label",
    ("dbpedia_animals", "default"): "text label",
}


@pytest.fixture
def server(invented_data, monkeypatch):
    """Stands in for the Hub and GitHub. It serves `content` by file name and notes each request in `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            stand_in.asked.append(self.path)
            content = stand_in.content.get(self.path.rpartition("/")[2])
            self.send_response(200 if content else 404)
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *arguments):
            pass

    stand_in = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    stand_in.asked, stand_in.content = [], {name.rpartition("/")[2]: own for name, own in upstream.files().items()}
    threading.Thread(target=stand_in.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{stand_in.server_port}"
    monkeypatch.delenv("HF_CONTRASTIVE_DATA")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", address)
    monkeypatch.setattr("hf_contrastive.hub.files.GITHUB", address)
    yield stand_in
    stand_in.shutdown()
    stand_in.server_close()


@pytest.mark.parametrize(("name", "config"), COLUMNS)
def test_local_downloaded_streamed_and_offline_rows_agree(invented_data, server, monkeypatch, name, config):
    local = load_dataset(name, config, data_dir=invented_data / name)
    assert not server.asked
    assert list(local) == (["test"] if "words" in COLUMNS[name, config] else ["train", "validation", "test"])
    assert set(local["test"].column_names) == set(COLUMNS[name, config].split())
    assert isinstance(local["test"].features["label"], datasets.ClassLabel)
    assert list(load_dataset(name, config, split="test")) == list(local["test"])
    assert server.asked
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    assert list(load_dataset(name, config, split="test[1:]")) == list(local["test"])[1:]
    assert list(load_dataset(name, config, split="test", streaming=True)) == list(local["test"])


@pytest.mark.parametrize("name", DATASETS)
def test_configs_are_listed_and_each_dataset_has_a_card(name):
    assert datasets.get_dataset_config_names(name) == [config for own, config in COLUMNS if own == name]
    card = files(f"hf_contrastive.dataset_scripts.{name}").joinpath("README.md").read_text(encoding="utf-8")
    assert huggingface_hub.DatasetCard(card).data.license


def test_biographies():
    row = load_dataset("medical_bios", "rationales", split="test")[0]
    assert (row["text"], row["label"], row["target"], row["foil"]) == (upstream.BIOS["nurse"], 2, "nurse", "physician")
    assert load_dataset("medical_bios").num_rows == {"train": 20, "validation": 5, "test": 10}


def test_sentiment_keeps_attentive_annotators_who_agree_with_the_label():
    dull, fine = load_dataset("sentiment_rationales", "sst2_gaze", split="test")
    assert (dull["annotations"], dull["rationales"]) == ([[0, 1, 1, 0], [0, 1, 0, 0]], [0, 1, 0, 0])
    assert (dull["label"], fine["label"]) == (0, 1)
    assert (dull["gaze"], fine["gaze"]) == ([0, 0.75, 0.25, 0], pytest.approx([1 / 12, 11 / 12, 0, 0]))


def test_dynasent_drops_mixed_and_undecided_sentences():
    found = load_dataset("dynasent", "r2", split="validation")
    assert list(found["text"]) == [f"round02-dynabench dev {name}" for name in found.features["label"].names]


def test_dbpedia_draws_as_the_paper_does(invented_data):
    draw = random.Random(42)
    for split in load_dataset("dbpedia_animals").values():
        assert list(split["text"]) == [f"Animal {i} is small." for i in draw.sample(range(20), 20)]
    (invented_data / "sample.csv").write_bytes(upstream.dbpedia())
    with pytest.warns(UserWarning, match="not the paper's split"):
        assert load_dataset("dbpedia_animals", data_dir=invented_data).num_rows["train"] == 16


def test_an_edited_file_gives_fresh_rows_in_the_chosen_cache(invented_data, tmp_path):
    for size in (7, 9):
        (invented_data / "medical_bios" / "bios.zip").write_bytes(upstream.bios(train=size))
        found = load_dataset("medical_bios", split="train", cache_dir=tmp_path / "mine")
        assert len(found) == size
        assert found.cache_files[0]["filename"].startswith(str(tmp_path / "mine"))


def test_without_a_network_the_error_says_what_to_put_where(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(FileNotFoundError, match=r"save it as FOLDER/medical_bios/bios.zip.*HF_CONTRASTIVE_DATA"):
        load_dataset("medical_bios")


@pytest.mark.parametrize("content", [b"<html>", upstream.bios()[:500], upstream.archive({"train.jsonl": b"{}"})])
def test_a_damaged_archive(invented_data, server, content):
    (invented_data / "bios.zip").write_bytes(content)
    with pytest.raises(InputError, match=r"bios\.zip is damaged"):
        load_dataset("medical_bios", data_dir=invented_data)
    server.content["bios.zip"] = content
    with pytest.raises(InputError, match=r"bios\.zip is damaged"):
        load_dataset("medical_bios")
    server.content["bios.zip"] = upstream.bios()
    assert len(load_dataset("medical_bios", split="train")) == 20
    assert server.asked == ["/datasets/coastalcph/medical-bios/resolve/main/bios.zip"] * 2


def test_another_name_goes_to_the_library(invented_data):
    path = str(invented_data / "dbpedia_animals" / "DBPEDIA_val.csv")
    assert load_dataset("csv", data_files=path, split="train").column_names == ["text", "l1", "l2", "l3"]


def test_a_file_that_a_spreadsheet_saved_again(invented_data):
    expected = load_dataset("sentiment_rationales", "sst2_gaze", split="test").to_list()
    for path in (invented_data / "sentiment_rationales").rglob("*.csv"):
        with path.open(newline="") as file:
            header, *rows = csv.reader(file)
        rows = [[cell.replace("negative", "Negative ") for cell in row] for row in rows]
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, delimiter=";").writerows([list(map(str.upper, header)), *rows])
    assert load_dataset("sentiment_rationales", "sst2_gaze", split="test").to_list() == expected


def test_an_unknown_label_drops_no_annotator_in_silence(invented_data):
    path = invented_data / "sentiment_rationales" / "SST_annot_before_exclusions.csv"
    path.write_bytes(path.read_bytes().replace(b"negative,PASSED", b"negativ,PASSED", 1))
    with pytest.raises(InputError, match="the label 'negativ' is none of"):
        load_dataset("sentiment_rationales")

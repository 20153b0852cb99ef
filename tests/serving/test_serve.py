"""The API, the guards, the command, and the form of each kind of model."""

import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import kinds
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny
import torch
from gradio_client import Client
from gradio_client.exceptions import AppError

from hf_contrastive import Cancelled, InputError, create_app
from hf_contrastive.cli import main
from hf_contrastive.data.labelled import read_labelled
from hf_contrastive.data.table import Reading
from hf_contrastive.serving import drawing, explaining, limits, uploads
from hf_contrastive.serving.browsing import ERRORS, Filters, Workbook
from hf_contrastive.serving.explaining import History
from hf_contrastive.serving.limits import FieldError
from hf_contrastive.serving.models import Models
from hf_contrastive.serving.rows import Dataset
from hf_contrastive.serving.visitor import Visitor, Visitors

pytestmark = pytest.mark.filterwarnings("ignore::hf_contrastive.MisleadingWarning")

TEXT = "She works as a nurse, and a dog runs."


def client(url, **options):
    return Client(url, verbose=False, analytics_enabled=False, **options)


def uploaded(models, name, content, reading):
    return Dataset(models, uploads.read_upload(name, content, reading)[0], reading)


def typed(models, history=None, **values):
    return explaining.typed(models, history or History(), models.form.checked(models.form.blank() | values))


def test_eight_clients_at_once_each_get_what_the_pipeline_gives(serve):
    explain = tiny.explainer()
    url, texts = serve(explain), [f"A dog runs {'a ' * count}film" for count in range(8)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda text: client(url).predict(text, api_name="/explain"), texts))
    assert found == [explain(text) for text in texts]
    asked = {"target": "surgeon", "foil": "nurse", "method": "erasure"}
    assert client(url).predict(TEXT, **asked, api_name="/explain") == explain(TEXT, **asked)
    for text, options, message in [(TEXT, {"target": "vet"}, "no label 'vet'"), ("a" * 10_001, {}, "the most is")]:
        with pytest.raises(AppError, match=message):
            client(url).predict(text, **options, api_name="/explain")


def test_nothing_is_open_without_the_password_and_no_file_with_it(serve, tmp_path):
    url = serve(tiny.explainer(), [{"text": "a secret row"}], auth=("ada", "right"))
    with httpx.Client(base_url=url) as visitor:
        job = {"data": [TEXT, None, None, None], "session_hash": "mine", "fn_index": 0}
        closed = [visitor.get("config"), visitor.get("gradio_api/queue/data?session_hash=mine")]
        closed += [
            visitor.post(f"gradio_api/{path}", json=job) for path in ("queue/join", "call/explain", "run/explain")
        ]
        assert {response.status_code for response in closed} == {401}
        assert visitor.post("login", data={"username": "ada", "password": "wrong"}).status_code == 400
        assert visitor.post("login", data={"username": "ada", "password": "right"}).status_code == 200
        assert "secret" not in visitor.get("config").raise_for_status().text
        # Gradio itself would answer each of these. The URLs are this very server's.
        for path in (f"file={__file__}", f"file={url}config", f"proxy={url}", "deep_link?session_hash=mine", "runs"):
            assert visitor.get(f"gradio_api/{path}").text == "There is nothing here."
        assert visitor.get("config", headers={"Origin": "https://other.invalid"}).status_code == 403
        assert visitor.post("gradio_api/upload", files={"files": b"text"}).status_code == 404
        named = {"path": f"{url}config", "meta": {"_type": "gradio.FileData"}}
        assert "takes no path" in visitor.post("gradio_api/queue/join", json=job | {"data": [named]}).text
        assert visitor.post("gradio_api/queue/join", content=iter([b"{}"])).status_code == 413
    assert client(url, auth=("ada", "right")).predict(TEXT, api_name="/explain")["text"] == TEXT


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--host", "0.0.0.0"], "Set a password with --auth"),
        (["--auth", "ada"], "HF_CONTRASTIVE_PASSWORD"),
        (["--port", "70000"], "cannot listen"),
        (["--dataset", "none.csv"], "There is no file"),
        (["--split", "test"], "says how to read --dataset"),
        (["--model", "b", "--model", "c"], "one model or two"),
    ],
)
def test_the_command_refuses_before_it_loads_a_model(flags, message, capsys, monkeypatch):
    monkeypatch.delenv("HF_CONTRASTIVE_PASSWORD", raising=False)
    assert main(["serve", "--model", "no-such-folder", *flags]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("has_password", [False, True])
def test_the_command_serves_on_the_loopback_address_whatever_the_environment_says(
    saved_model, monkeypatch, has_password
):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    seen = {}

    def look(app):
        seen["address"] = app.server.config.host
        with httpx.Client(base_url=f"http://127.0.0.1:{port}") as visitor:
            seen["before"] = visitor.get("config").status_code
            visitor.post("login", data={"username": "ada", "password": "a:b"})
            seen["after"] = visitor.get("config").status_code
            seen["renamed"] = visitor.get("login_check", headers={"Host": "other.invalid"}).text
        app.close(verbose=False)

    monkeypatch.setattr("hf_contrastive.serving.app.App.block_thread", look)
    monkeypatch.setenv("GRADIO_SERVER_NAME", "0.0.0.0")
    monkeypatch.setenv("HF_CONTRASTIVE_PASSWORD", "a:b")
    assert main(["serve", "--model", saved_model, "--port", str(port), *["--auth", "ada"] * has_password]) == 0
    assert (seen["address"], seen["before"], seen["after"]) == ("127.0.0.1", 401 if has_password else 200, 200)
    assert (seen["renamed"] == "Invalid host header") != has_password


@pytest.mark.parametrize("settings", [{"server_name": "0.0.0.0"}, {"share": True}])
def test_the_app_is_not_opened_to_others_without_a_password(settings, monkeypatch):
    monkeypatch.setattr("gradio.Blocks.launch", lambda *_, **__: pytest.fail("It was launched."))
    with pytest.raises(InputError, match=r"`auth`|auth="):
        create_app(tiny.explainer()).launch(**settings)


def chat_explainer():
    explain = tiny.explainer("llama", "causal")
    explain.tokenizer.chat_template = "{% for x in messages %}{{ x.role }}: {{ x.content }}\n{% endfor %}A"
    return explain


FORMS = {
    "pair": (tiny.explainer, {"text": "A film", "text_pair": TEXT}, "text_pair"),
    "chat": (chat_explainer, {"text": TEXT, "system": "Wow"}, "text"),
    "labels": (lambda: tiny.explainer("t5", "seq2seq"), {"text": TEXT, "labels": "dull,fine,awful"}, "text"),
    "entities": (lambda: kinds.explainer("tokens"), {"text": TEXT}, "text"),
    "word": (lambda: kinds.explainer("tokens"), {"text": TEXT, "at": "nurse"}, "text"),
    "mask": (lambda: kinds.explainer("masked"), {"text": f"A <mask>. {TEXT}"}, "text"),
    "question": (lambda: kinds.explainer("spans"), {"text": "Who runs?", "context": TEXT}, "context"),
    "passages": (lambda: kinds.explainer("reranker"), {"text": "Who?", "choices": f"A film\n{TEXT}"}, "choices"),
}


@pytest.mark.parametrize("kind", FORMS)
def test_the_form_fits_the_model_and_an_edit_comes_back_to_its_field(kind):
    make, values, field = FORMS[kind]
    models = Models([make()], {}, None)
    assert values.keys() <= models.form.fields.keys()
    history = typed(models, **values)
    answer = history.current.first
    assert answer.ranking[0].name == answer.explanation.prediction
    assert answer.ranking[0].probability == pytest.approx(answer.explanation.probabilities["target"], abs=1e-5)
    assert (
        explaining.with_side(models, history, 1, "target", answer.ranking[1].name).current.contrast[0]
        == answer.ranking[1].name
    )
    history = explaining.with_word(models, history, 1, answer.explanation.words.index("dog"), "film")
    assert models.form.values_of(history.current.input)[field] == values[field].replace("dog", "film")
    drawn = drawing.explained(models, history)
    words = json.loads(drawn.partition('data-words="')[2].partition('"')[0])
    assert len(words) == drawn.partition("</dd>")[0].count("data-score") > 0
    assert None not in words


@pytest.mark.parametrize(
    ("values", "field"),
    [
        ({"text": " "}, "text"),
        ({"text": TEXT, "labels": "a,a"}, "labels"),
        ({"text": TEXT, "target": "a", "foil": "a"}, "foil"),
    ],
)
def test_an_error_names_its_field(values, field):
    with pytest.raises(FieldError) as raised:
        typed(Models([tiny.explainer("llama", "causal")], {}, None), **values)
    assert raised.value.field == field


def test_a_new_foil_runs_no_forward_pass_for_its_scores():
    explain, recorded = tiny.explainer(), []
    explain.model.register_forward_hook(lambda *_: recorded.append(torch.is_grad_enabled()))
    models = Models([explain], {}, None)
    history = typed(models, text=TEXT)
    assert any(recorded)
    recorded.clear()
    history = explaining.with_side(models, history, 1, "foil", history.current.first.ranking[2].name)
    assert not any(recorded)
    assert history.current.first.explanation == explain(TEXT, foil=history.current.contrast[1], check=True)


def test_a_long_history_keeps_the_original(monkeypatch):
    monkeypatch.setattr(limits, "HISTORY", 3)
    models = Models([tiny.explainer()], {}, None)
    history = typed(models, text=TEXT)
    for _ in range(4):
        history = explaining.with_word(models, history, history.number, 0, "")
    assert (list(history.steps), history.compared) == ([1, 4, 5], 1)
    with pytest.raises(InputError, match="no longer in the history"):
        history.step(2)


def test_work_that_ends_after_newer_work_began_changes_nothing():
    visitor = Visitor()
    with visitor.turn("cite", print) as older:
        with visitor.turn("cite", print) as newer:
            newer(cited="newer")
        with pytest.raises(Cancelled):
            older(cited="older")
    assert visitor.cited == "newer"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("../../rows.exe", b"text\na\n", "cannot be read"),
        ("rows.csv", b"one,two\na,b\n", "^rows.csv does not say which column"),
        ("rows.csv", b"text\n" + b"a\n" * 11, "may hold 10 rows"),
        ("rows.json", b"{", "^rows.json is not valid JSON"),
        ("rows.csv", b"text\n" + b"a" * 200, "may have up to"),
    ],
)
def test_an_upload_is_refused_under_its_own_name(name, content, message, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_ROWS", 10)
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 100)
    with pytest.raises(InputError, match=message):
        uploaded(Models([tiny.explainer()], {}, None), name, content, Reading())


def test_labels_are_matched_by_id_and_filters_follow_the_models_answers():
    explain = tiny.explainer()
    texts = ["A dull film", "Wow", TEXT, "A fine dog runs", ""]
    content = "".join(json.dumps({"text": text, "label": number % 3}) + "\n" for number, text in enumerate(texts))
    workbook = Workbook(uploaded(Models([explain], {}, None), "rows.jsonl", content.encode(), Reading()))
    workbook.predict_for(Filters())
    found = explain(texts[:4])
    wrong = [number for number, x in enumerate(found) if x.prediction != tiny.LABELS[number % 3]]
    assert workbook.matching(Filters(show=ERRORS)) == wrong != []
    unsure = [number for number, x in enumerate(found) if x.probabilities["target"] <= 0.7]
    assert workbook.matching(Filters(confidence="unsure: under 70%")) == unsure
    workbook.relabel(workbook.identity, wrong[0], str(tiny.LABELS.index(found[wrong[0]].prediction)))
    assert workbook.matching(Filters(show=ERRORS)) == wrong  # it stays in view
    assert sum(n for (label, given), n in workbook.confusions().items() if label != given) == len(wrong) - 1
    with pytest.raises(InputError, match="Save them first"):
        workbook.check_saved()
    with pytest.raises(InputError, match="no longer has your work"):
        Workbook(workbook.data).relabel(workbook.identity, 0, "1")


def test_a_small_file_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "READING_BYTES", 400 * 2**20)
    repeated, file = pa.DictionaryArray.from_arrays([0] * 64, ["a" * 2**24]), io.BytesIO()
    pq.write_table(pa.table({"text": repeated}), file, store_schema=False, compression="zstd")
    with pytest.raises(InputError, match=r"^small\.parquet takes too much memory"):
        uploaded(Models([tiny.explainer()], {}, None), "small.parquet", file.getvalue(), Reading())


def test_the_saved_file_keeps_texts_and_columns_and_leaves_out_what_train_would_refuse(tmp_path):
    text = "A dull\x85 film\rthere"
    content = f'id,review,class\n7,"{text}",nurse\n8,Wow,\n'.encode()
    workbook = Workbook(uploaded(Models([tiny.explainer()], {}, None), "rows.csv", content, Reading()))
    workbook.keep({"text": "-A dog"}, "Surgeon")
    (path := tmp_path / "saved.csv").write_bytes(workbook.as_csv())
    (read,) = read_labelled(path, Reading(), others=["id"]).splits.values()
    expected = [(workbook.data.rows[0].input["text"], "nurse", "7"), ("-A dog", "surgeon", None)]
    assert [(row["text"], row["label"], row.get("id")) for row in read] == expected
    assert "\x85" in expected[0][0]


def test_a_closed_tab_stops_its_work_and_is_later_forgotten(monkeypatch):
    visitors = Visitors(None)
    first = visitors["one"]
    with first.turn("explain", print) as commit:
        visitors.leave("one")
        with pytest.raises(Cancelled):
            commit()
    assert visitors["one"] is first  # the connection had only been lost
    visitors.leave("one")
    monkeypatch.setattr(limits, "ABSENCE", -1)
    assert visitors["two"] is not first is not visitors["one"]


def test_a_guess_at_an_uploads_encoding_is_told():
    content = "text\nLe café était très agréable, même si la crème brûlée était tiède.\n".encode("cp1252")
    (note,) = uploads.read_upload("mine.csv", content, Reading())[1]
    assert note.startswith("mine.csv is not UTF-8")

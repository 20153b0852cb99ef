"""A real llama-server, and mocks of vLLM and of a chat API. The same model, run locally, defines the answer."""

import copy
import json
import math
import os
import pickle
import shutil
import threading
import time
import traceback
import warnings
from contextlib import suppress

import pytest
import tiny
import transformers
from mock_server import NAME, MockServer, Refusal, served_model

import hf_contrastive
from benchmarks import llama_cpp
from hf_contrastive import Cancelled, InputError, MisleadingWarning, Monitor, ServerError, connect
from hf_contrastive.backends.server import client
from hf_contrastive.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::hf_contrastive.MisleadingWarning")
KEY = "sk-a-secret-key"
NOW = {"retry-after-ms": 1}
CHAT = [{"role": "system", "content": "Wow"}, {"role": "user", "content": "A dog runs"}]
ASKED = {"text": "She works?", "documents": ["A dog runs. A dull film.", {"title": "Wow", "text": "An animal sleeps."}]}
CALLS = {
    "open": ("She works as a", {}),
    "named": ("She works as a", {"target": " nurse", "foil": " surgeon"}),
    "same start": ("She works", {"target": " as a nurse", "foil": " as a dog"}),
    "labels": ("A dull film", {"labels": [" fine film", " dull", " awful"]}),
    "chat": (CHAT, {"target": " dog", "foil": " film", "check": True}),
    "whole": (ASKED, {"target": " a dog", "foil": " a film", "unit": "sentence"}),
    "mean": (ASKED, {"labels": [" a dog", " not a dull film"], "answer": "mean", "unit": "document"}),
    "focus": (ASKED, {"target": " a dull film", "foil": " a", "focus": "film", "unit": "document"}),
    "split characters": (ASKED, {"target": " é🦙", "foil": " a fine dog runs", "unit": "document", "answer": "mean"}),
    "shapley": ("A dog runs", {"target": " nurse", "foil": " film", "method": "shapley"}),
}


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv(client.KEY_VARIABLE, raising=False)


@pytest.fixture(scope="module")
def local():
    model, tokenizer = served_model()
    return transformers.pipeline("contrastive-attribution", model=model, tokenizer=tokenizer, method="erasure")


@pytest.fixture(scope="module")
def folder(local, tmp_path_factory):
    local.save_pretrained(path := tmp_path_factory.mktemp("served"))
    return str(path)


@pytest.fixture(scope="module")
def llama_url(tmp_path_factory):
    if not shutil.which(llama_cpp.PROGRAM):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("llama-server is not on PATH")
    llama_cpp.write_gguf(*served_model(), path := tmp_path_factory.mktemp("llama") / "tiny.gguf", "gpt-2")
    exact = ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"]
    with llama_cpp.serving(path, "--threads", "1", *exact) as url:
        yield url


@pytest.fixture
def vllm():
    with MockServer("vllm") as server:
        yield server


@pytest.fixture
def chat():
    with MockServer("chat") as server:
        yield server


@pytest.fixture(params=["llama.cpp", "vllm"])
def url(request):
    return request.getfixturevalue("llama_url") if request.param == "llama.cpp" else request.getfixturevalue("vllm").url


def connected(url, **more):
    return connect(url, tokenizer=served_model()[1], **more)


@pytest.mark.filterwarnings("ignore:Of an answer of several words", "ignore:One answer has far more")
@pytest.mark.parametrize("name", CALLS)
def test_a_server_gives_the_local_models_results(url, local, name):
    input_, options = CALLS[name]
    found, expected = connected(url)(input_, **options), local(input_, **options)
    for key in ("prediction", "target", "foil", "words", "tokens", "compared_tokens", "method", "answer", "messages"):
        assert found[key] == expected[key], key
    assert found.scores["contrastive"] == pytest.approx(expected.scores["contrastive"], abs=2e-3)
    assert found.probabilities == pytest.approx(expected.probabilities, rel=2e-3)
    assert any(abs(score) > 0.05 for score in expected.scores["contrastive"])
    if options.get("check"):
        assert found.check["change"] == pytest.approx(expected.check["change"], abs=2e-3)


def test_a_side_is_a_log_probability(url):
    found = connected(url)("She works as a", target=" nurse")
    assert found.logits["target"] == pytest.approx(math.log(found.probabilities["target"]))


@pytest.mark.filterwarnings("ignore::hf_contrastive.TruncationWarning")
def test_the_own_answer_is_the_local_models(vllm, local):
    found, expected = (explain(ASKED, max_new_tokens=5, unit="document") for explain in (connected(vllm.url), local))
    assert (found.target, found.answer_truncated) == (expected.target, True)
    assert found.scores["target"] == pytest.approx(expected.scores["target"], abs=1e-3)


def test_citations_and_counterfactuals_are_the_local_models(url, local):
    explain = connected(url)
    found, expected = (x.cite(ASKED, target="A dog runs. Not awful.").claims for x in (explain, local))
    assert [x["support"] for x in found] == pytest.approx([x["support"] for x in expected], abs=1e-3)
    found, expected = (x.counterfactuals("She works as a", editor=None) for x in (explain, local))
    assert [edit["text"] for edit in found] == [edit["text"] for edit in expected] != []


def test_a_missing_space_is_told_as_it_is_locally(vllm, local, monkeypatch):
    monkeypatch.setattr(hf_contrastive.heads.cautions, "RESPACED", 1e-9)  # a random model has no such preference
    with pytest.warns(MisleadingWarning, match="expects a space before the target 'nurse'"):
        found = connected(vllm.url)("She works as a", target="nurse")
    assert found.cautions[0] == local("She works as a", target="nurse").cautions[0]


def test_a_vllm_that_names_tokens_by_their_ids_is_asked_for_their_text(vllm):
    vllm.before = lambda path, body: body.setdefault("return_tokens_as_token_ids", True)
    assert connected(vllm.url)("A dog").compared_tokens


def test_a_copy_does_not_take_the_environments_key_in_place_of_its_own(vllm, monkeypatch):
    monkeypatch.setenv(client.KEY_VARIABLE, "another")
    copy.deepcopy(connected(vllm.url, api_key=KEY))("A dog")
    assert vllm.keys == {f"Bearer {KEY}", "Bearer none"}


def test_another_tokenizer_is_refused(url):
    with pytest.raises(InputError, match=r"is not that of the server's model.*tokenizer="):
        connect(url, tokenizer=tiny.tokenizer("uncased", chat_template=None).train_new_from_iterator([PANGRAM], 200))


PANGRAM = "The capital of France is of Zebra 1987 unhappily a"


def test_a_prompt_past_the_window_is_cut_with_a_warning_and_cite_refuses_it(vllm):
    explain, long = connected(vllm.url), {"text": "She works?", "documents": ["A dog runs. " * 60]}
    with pytest.warns(hf_contrastive.TruncationWarning):
        assert explain(long, target=" a dog", unit="document").truncated
    with pytest.raises(InputError, match="do not fit in the model's window"):
        explain.cite(long, target="A dog.")


def test_what_needs_gradients_or_a_local_model_is_refused(vllm):
    explain = connected(vllm.url)
    with pytest.raises(InputError, match=r"needs gradients.*'erasure'"):
        explain("A dog", method="lrp")
    with pytest.raises(InputError, match="no use for `center`"):
        explain("A dog", center=True)


def test_a_parameter_that_is_ignored_is_noticed_at_the_start_or_later(vllm):
    explain = connected(vllm.url)
    vllm.before = lambda path, body: body.pop("echo", None)
    with pytest.raises(ServerError, match="ignored `echo`"):
        explain("A dog")
    with pytest.warns(UserWarning, match="cannot score a given text"):
        explain = connected(vllm.url)
    with pytest.raises(InputError, match="cite needs a language model that scores whole answers"):
        explain.cite(ASKED, target="A dog.")


def test_a_server_that_cuts_prompts_in_silence_is_noticed(vllm):
    explain = connected(vllm.url)
    vllm.before = lambda path, body: body.update(prompt=body["prompt"][1:])
    with pytest.raises(ServerError, match="was sent 3 tokens, and read 2"):
        explain("A dog runs")


def test_a_server_without_log_probabilities_is_refused(vllm):
    vllm.before = lambda path, body: body.pop("logprobs", None)
    with pytest.raises(ServerError, match="gives no log-probabilities"):
        connected(vllm.url)


def test_requests_run_side_by_side_within_the_limit_and_none_is_sent_twice(vllm):
    explain, three = connected(vllm.url, concurrency=3), threading.Barrier(3)

    def meet(path, body):
        if body.get("echo") and not three.broken and len(body["prompt"]) == 6:  # those with a word deleted
            with suppress(threading.BrokenBarrierError):
                three.wait(timeout=20)
            three.abort()

    vllm.before = meet
    first = explain("She works as a nurse on", target=" a", foil=" film")
    assert vllm.most_at_once == 3
    sent = len(vllm.requests)
    assert explain("She works as a nurse on", target=" a", foil=" film") == first
    assert len(vllm.requests) == sent == len(set(map(json.dumps, vllm.requests)))


def test_it_waits_as_long_as_the_server_asks_and_tries_again(vllm, local):
    explain, times = connected(vllm.url, concurrency=1), []

    def limit(path, body):
        times.append(time.monotonic())
        if len(times) == 1:
            raise Refusal(429, "Slow down", {"Retry-After": "0.7"})

    vllm.before = limit
    assert explain("A dog").prediction == local("A dog").prediction
    assert times[1] - times[0] >= 0.7  # the client's own first wait is at most half a second


@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        (Refusal(429, f"You exceeded your quota, {KEY}", NOW), "out of quota.*You exceeded your quota"),
        (Refusal(401, f"Incorrect API key: {KEY[:9]}***"), "refuses the API key"),
        (Refusal(500, "Out of memory", NOW), "failed: Out of memory"),
        (Refusal(307, "", {"Location": "/v1/elsewhere"}), "redirects"),
    ],
)
def test_an_error_names_its_cause_and_never_the_key(vllm, refusal, message, caplog):
    def refuse(path, body):
        paths.add(path)
        raise refusal

    explain, paths = connected(vllm.url, api_key=KEY), set()
    vllm.before = refuse
    with caplog.at_level("DEBUG"), pytest.raises(ServerError, match=message) as raised:
        explain("A dog")
    assert KEY[:9] not in "".join(traceback.format_exception(raised.value)) + caplog.text
    assert (vllm.keys, paths) == ({f"Bearer {KEY}"}, {"/v1/completions"})


def test_a_server_that_is_down_or_slow(monkeypatch):
    monkeypatch.setattr(client, "RETRIES", 0)
    with (
        MockServer("vllm", lambda *_: time.sleep(0.5)) as server,
        pytest.raises(ServerError, match="no answer within"),
    ):
        connected(server.url, timeout=0.05)
    with pytest.raises(ServerError, match="cannot be reached"):
        connected(server.url)


@pytest.mark.parametrize(
    "url", ["127.0.0.1:9/v1", f"http://me:{KEY}@127.0.0.1:9/v1", f"http://127.0.0.1:9/v1?key={KEY}"]
)
def test_a_url_that_is_none_or_holds_a_secret_is_refused_unquoted(url):
    with pytest.raises(InputError, match="URL") as raised:
        connect(url)
    assert KEY not in str(raised.value)


def test_the_model_is_found_or_asked_for(vllm):
    with pytest.raises(ServerError, match="most end in /v1"):
        connect(vllm.url.removesuffix("/v1"))
    with pytest.warns(UserWarning, match="its only one, 'tiny'"):
        connected(vllm.url, model="other")
    vllm.models = ["first", NAME]
    with pytest.raises(InputError, match=r"has the models \['first', 'tiny'\]"):
        connected(vllm.url)
    assert connected(vllm.url, model=NAME)("A dog").model == NAME


def test_a_call_can_be_cancelled(vllm):
    explain = connected(vllm.url, concurrency=1)
    with Monitor() as monitor, pytest.raises(Cancelled):
        vllm.before, sent = lambda *_: monitor.cancel(), len(vllm.requests)
        explain("She works as a nurse on a ward")
    assert len(vllm.requests) == sent + 1


def test_a_corpus_says_its_requests_keeps_its_rows_when_the_quota_ends_and_stores_no_key(
    vllm, folder, tmp_path, monkeypatch, capsys
):
    def quota(path, body):
        if len(vllm.requests) > 300:
            raise Refusal(429, "Out of quota", NOW)

    monkeypatch.setenv(client.KEY_VARIABLE, KEY)
    monkeypatch.setattr(hf_contrastive.interfaces.backend.Backend, "tokens_per_batch", lambda _: 32)
    (tmp_path / "in.json").write_text(json.dumps([f"{i} A dog {i} runs {i} on {i}" for i in range(10, 40)]))
    vllm.models, vllm.before = [folder], quota
    command = ["explain", "--server", vllm.url, "--model", folder, "--target", " a", "--foil", " dog"]
    command += ["--input", str(tmp_path / "in.json"), "--output", str(tmp_path / "out.jsonl")]
    assert main(command) == 2
    said = capsys.readouterr().err
    assert "about 540 requests" in said and "out of quota" in said and "Finished rows are kept" in said
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    vllm.before = None
    assert main(command) == 0
    meta = json.loads((tmp_path / "out.jsonl.meta.json").read_text())
    assert 0 < meta["reused"] < meta["rows"] == 30
    stored += [path.read_bytes() for path in tmp_path.iterdir()] + [pickle.dumps(connected(vllm.url, api_key=KEY))]
    assert vllm.keys == {f"Bearer {KEY}"} and not any(KEY.encode() in content for content in stored)


def test_diagnose_on_the_command_line(vllm, folder, tmp_path, local):
    texts = ["A dull film", "A fine film", "A dog runs", "She works", "An animal sleeps", "Wow"]
    (tmp_path / "in.json").write_text(
        json.dumps([{"text": x, "label": ["dull", "fine"][i % 2]} for i, x in enumerate(texts)])
    )
    flags = ["--server", vllm.url, "--tokenizer", folder, "--dataset", str(tmp_path / "in.json"), "--cues", "1"]
    assert main(["diagnose", *flags, "--output", str(tmp_path / "served")]) == 0
    expected = hf_contrastive.diagnose(local, tmp_path / "in.json", tmp_path / "local", method="erasure", cues=1)
    results = json.loads((tmp_path / "served" / "results.json").read_text())
    assert [x["row"] for x in results["errors"]] == [x["row"] for x in expected["errors"]] != []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--server", "http://127.0.0.1:9/v1", "--dtype", "float16"], "for a local model"),
        (["--timeout", "3"], "--server"),
    ],
)
def test_flags_that_do_not_apply_are_refused(flags, message, capsys):
    assert main(["explain", "A dog", *flags]) == 2
    assert message in capsys.readouterr().err


def two_plain_tokens(chats):
    """Two that are among the likeliest after each chat, and that no other token there spells."""
    model, tokenizer = served_model()
    tops = []
    for messages in chats:
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")["input_ids"]
        names = [tokenizer.decode(token) for token in model(ids.cpu()).logits[0, -1].topk(20)[1].tolist()]
        tops.append(
            {x for x in names if x.isascii() and [y.strip() for y in names].count(x.strip()) == 1 and x.strip()}
        )
    return sorted(set.intersection(*tops))[:2]


@pytest.mark.parametrize("kind", ["llama.cpp", "mock"])
def test_a_chat_api_scores_one_token_labels_on_the_text_without_each_word(kind, local, request):
    url = request.getfixturevalue("llama_url") if kind == "llama.cpp" else request.getfixturevalue("chat").url
    system = {"role": "system", "content": "Wow"}
    whole, edited = ([system, {"role": "user", "content": text}] for text in ("A dog runs", "A runs"))
    target, foil = two_plain_tokens([whole, edited])
    with warnings.catch_warnings(action="ignore"):
        found = connect(url)(whole, target=target, foil=foil)
    gaps = [x.logits["target"] - x.logits["foil"] for x in local([whole, edited], target=target, foil=foil)]
    assert (found.words, found.messages) == (["Wow", "A", "dog", "runs"], whole)
    assert found.scores["contrastive"][2] == pytest.approx(gaps[0] - gaps[1], abs=2e-3)


def test_a_chat_api_tells_of_labels_that_it_cannot_score(chat):
    explain, (likely, _) = connect(chat.url), two_plain_tokens([[{"role": "user", "content": "Say: A dog"}]])
    with pytest.warns(UserWarning, match="only bounds"):
        found = explain("A dog", template="Say: {text}", labels=["ñu", likely])
    assert found.prediction == likely and sum(found.probabilities.values()) == pytest.approx(1)
    assert [{"role": "user", "content": "Say: dog"}] in [body.get("messages") for body in chat.requests]
    with pytest.raises(InputError, match=r"None of .* is among the model's likeliest"):
        explain("A dog", labels=["éa", "ñu"])
    with pytest.raises(InputError, match="takes no `documents`"):
        explain(ASKED)


def test_a_chat_api_refuses_a_label_of_several_tokens(chat, monkeypatch):
    explain = connect(chat.url)
    monkeypatch.setattr(explain.backend, "likeliest", lambda _: {tuple(b"nurse"): -1.0, tuple(b"phys"): -2.0})
    with pytest.raises(InputError, match="'physician' seems to be several tokens"):
        explain("A dog", labels=["nurse", "physician"])
    monkeypatch.setattr(explain.backend, "likeliest", lambda _: {tuple(b"un"): -0.05, tuple(b"safe"): -3.0})
    with pytest.raises(InputError, match="'unsafe' seems to be several tokens"):
        explain("A dog", labels=["safe", "unsafe"])


def test_a_chat_api_that_cannot_parse_the_token_it_drew_is_asked_to_draw_again(chat):
    def unparsed(path, body):
        if body.get("seed") != lucky:
            raise Refusal(500, "Failed to parse input at pos 3: \ufffd", NOW)

    explain, expected = connect(chat.url), connect(chat.url)("A dog")
    chat.before, lucky = unparsed, 2
    assert explain("A dog").scores == expected.scores
    lucky = "never"
    with pytest.raises(ServerError, match="Failed to parse"):
        explain("A film")


def test_a_chat_api_with_a_lower_limit_is_asked_for_fewer_tokens():
    def at_most_five(path, body):
        if body.get("top_logprobs", 0) > 5:
            raise Refusal(400, "top_logprobs must be at most 5")

    with MockServer("chat", at_most_five) as server:
        assert connect(server.url).backend.alternatives == server.requests[-1]["top_logprobs"] == 5


@pytest.mark.filterwarnings("ignore:For some texts")
def test_a_chat_api_serves_counterfactuals():
    with MockServer("chat") as server:
        explain = connect(server.url)
        whole, shorter = ([{"role": "user", "content": text}] for text in ("She works as a nurse", "She works as a"))
        foil = explain(shorter).prediction
        assert foil != explain(whole).prediction
        edits = explain.counterfactuals(whole, foil=foil, editor=None)
        assert edits and {explain(edit["messages"]).prediction for edit in edits} == {foil}

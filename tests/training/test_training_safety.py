"""Ways in which `train` could hand back another model than the one that it reports on."""

import json
import math
import resource
import shutil
import signal
from contextlib import contextmanager
from unittest import mock

import filelock
import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file, save_file
from test_training import QUICK, ROWS, killed_at_save, steps_of

from hf_contrastive import InputError, train
from hf_contrastive.cli import main

STILL = QUICK | {"learning_rate": 1e-9}
pytestmark = pytest.mark.filterwarnings("ignore:.*That head is replaced")


def saved(folder, family="bert", kind="classifier", **settings):
    tiny.explainer(family, kind, built=tiny.model(family, kind, **settings)).save_pretrained(folder)
    return str(folder)


def weights_of(folder):
    return transformers.AutoModelForSequenceClassification.from_pretrained(folder).state_dict()


def probabilities(folder):
    (found,) = transformers.pipeline("text-classification", str(folder), top_k=None)(["A dull film"])
    return {entry["label"].lower(): entry["score"] for entry in found}


@pytest.mark.parametrize("names", [["not awful", "awful"], ["NOT AWFUL", "AWFUL"], ["awful", "not awful"]])
def test_a_head_with_the_same_labels_keeps_their_meaning(tmp_path, names, recwarn):
    base = saved(tmp_path / "base", id2label=dict(enumerate(names)))
    train(base, ROWS, tmp_path / "out", **STILL)
    assert abs(probabilities(base)["awful"] - 0.5) > 0.01
    assert probabilities(tmp_path / "out") == pytest.approx(probabilities(base), abs=1e-4)
    assert not [warning for warning in recwarn if "replaced" in str(warning.message)]


@pytest.mark.parametrize("names", [["nurse", "surgeon"], ["awful", "not awful", "neither"]])
@pytest.mark.parametrize(("family", "head"), [("bert", "classifier.weight"), ("gpt2", "score.weight")])
def test_a_head_with_other_labels_is_replaced_and_the_user_is_told(tmp_path, names, family, head):
    base = saved(tmp_path / "base", family, id2label=dict(enumerate(names)))
    with pytest.warns(UserWarning, match=f"{names[-1]}.*replaced by a new one"):
        train(base, ROWS, tmp_path / "out", **STILL)
    assert weights_of(tmp_path / "out")[head].std() < weights_of(base)[head].std() / 4


def with_old_names(folder):
    path = f"{saved(folder)}/model.safetensors"
    renamed = {
        name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta"): weight
        for name, weight in load_file(path).items()
    }
    save_file(renamed, path, {"format": "pt"})
    return str(folder)


RENAMED = {
    "gamma and beta": with_old_names,
    "experts": lambda folder: saved(folder, "mixtral", "causal"),
    "multimodal": lambda folder: saved(folder, "gemma3", "causal"),
}


@pytest.mark.parametrize("checkpoint", RENAMED)
def test_every_saved_weight_is_the_best_epochs(tmp_path, monkeypatch, checkpoint):
    epochs, evaluate = [], transformers.Trainer.evaluation_loop

    def first_is_best(trainer, *arguments, **keywords):
        output = evaluate(trainer, *arguments, **keywords)
        if "eval_micro_f1" in output.metrics:
            epochs.append({name: weight.clone() for name, weight in trainer.model.state_dict().items()})
            output.metrics["eval_micro_f1"] = 1 / len(epochs)
        return output

    monkeypatch.setattr(transformers.Trainer, "evaluation_loop", first_is_best)
    train(RENAMED[checkpoint](tmp_path / "base"), ROWS, tmp_path / "out", **QUICK | {"epochs": 2})
    found = weights_of(tmp_path / "out")
    assert [name for name in found if not found[name].equal(epochs[0][name])] == []
    assert any(not found[name].equal(epochs[1][name]) for name in found)


@pytest.mark.parametrize("checkpoint", ["gamma and beta", "experts"])
def test_a_resumed_run_gets_back_every_weight(tmp_path, monkeypatch, checkpoint):
    base, options = RENAMED[checkpoint](tmp_path / "base"), QUICK | {"epochs": 2}
    with killed_at_save(monkeypatch, 1):
        train(base, ROWS, tmp_path / "out", **options)
    (last,) = (tmp_path / "out").rglob("checkpoint-*")
    expected, step, starts = weights_of(last), transformers.Trainer.training_step, []

    def noting(trainer, *arguments, **keywords):
        starts.append({name: weight.clone() for name, weight in trainer.model.state_dict().items()})
        return step(trainer, *arguments, **keywords)

    monkeypatch.setattr(transformers.Trainer, "training_step", noting)
    train(base, ROWS, tmp_path / "out", **options)
    assert [name for name in expected if not starts[0][name].equal(expected[name])] == []


def test_weights_that_are_not_numbers_are_refused(tmp_path, capsys):
    explain = tiny.explainer()
    explain.model.bert.pooler.dense.weight.data[0, 0] = math.nan
    explain.save_pretrained(tmp_path / "base")
    (tmp_path / "rows.json").write_text(json.dumps(ROWS))
    flags = ["--model", tmp_path / "base", "--dataset", tmp_path / "rows.json", "--output", tmp_path / "out"]
    assert main(["train", *map(str, flags), "--epochs", "1"]) == 2
    assert "NaN or infinite weights in bert.pooler.dense.weight" in capsys.readouterr().err
    assert not list((tmp_path / "out").rglob("*.safetensors"))


@pytest.fixture
def diverging_above_a_tenth(monkeypatch):
    loss = transformers.Trainer.compute_loss

    def spoiled(trainer, *arguments, **keywords):
        found = loss(trainer, *arguments, **keywords)
        return found * math.nan if trainer.args.learning_rate > 0.1 and trainer.model.training else found

    monkeypatch.setattr(transformers.Trainer, "compute_loss", spoiled)


def test_a_loss_that_is_no_number_saves_nothing(saved_model, tmp_path, diverging_above_a_tenth):
    with pytest.raises(InputError, match=r"loss became nan.*No model was saved.*lower --learning-rate"):
        train(saved_model, ROWS, tmp_path, **QUICK | {"learning_rate": 0.5})
    assert not list(tmp_path.iterdir())


def test_one_diverging_rate_does_not_spoil_a_grid(saved_model, tmp_path, diverging_above_a_tenth):
    with pytest.warns(UserWarning, match="at learning rate 0.5"):
        report = train(saved_model, ROWS, tmp_path, **QUICK | {"learning_rate": [0.5, 1e-3]})
    assert (report["learning_rate"], ["failure" in trial for trial in report["grid"]]) == (1e-3, [True, False])
    assert all(weight.isfinite().all() for weight in weights_of(tmp_path).values())


@pytest.fixture(scope="module")
def two_epochs_of_three(saved_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("torn")
    with pytest.MonkeyPatch.context() as patch, killed_at_save(patch, 2):
        train(saved_model, ROWS, folder / "killed", **QUICK | {"epochs": 3})
    return folder / "killed", train(saved_model, ROWS, folder / "whole", **QUICK | {"epochs": 3})


@pytest.mark.parametrize("name", ["model.safetensors", "optimizer.pt", "rng_state.pth", "trainer_state.json"])
def test_training_goes_on_from_the_last_whole_checkpoint(saved_model, tmp_path, monkeypatch, two_epochs_of_three, name):
    killed, whole = two_epochs_of_three
    (torn,) = shutil.copytree(killed, tmp_path / "out").rglob(f"checkpoint-10/{name}")
    torn.write_bytes(torn.read_bytes()[: torn.stat().st_size // 2])
    steps = steps_of(monkeypatch)
    assert train(saved_model, ROWS, tmp_path / "out", **QUICK | {"epochs": 3}) == whole
    assert len(steps) == 10


@contextmanager
def room_for(size):
    """No file can grow past this size, as on a disk that fills up."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("size", [100_000, 200_000], ids=["the weights", "the optimizer"])
def test_a_full_disk_is_refused_and_the_run_resumes(saved_model, tmp_path, two_epochs_of_three, size):
    killed, whole = two_epochs_of_three
    folder = shutil.copytree(killed, tmp_path / "out")
    with pytest.raises(InputError, match="disk may be full"), room_for(size):
        train(saved_model, ROWS, folder, **QUICK | {"epochs": 3})
    assert train(saved_model, ROWS, folder, **QUICK | {"epochs": 3}) == whole


def test_overwriting_leaves_nothing_of_the_earlier_model_and_keeps_other_files(saved_model, tmp_path):
    chatting, folder = tiny.explainer(), tmp_path / "out"
    chatting.tokenizer.chat_template = "{{ messages[0].content }}"
    chatting.save_pretrained(tmp_path / "chatting")
    train(tmp_path / "chatting", ROWS, folder, **QUICK)
    assert transformers.AutoTokenizer.from_pretrained(folder).chat_template
    (folder / "README.md").write_text("Notes")
    train(saved_model, ROWS, folder, overwrite=True, **QUICK)
    assert transformers.AutoTokenizer.from_pretrained(folder).chat_template is None
    assert (folder / "README.md").read_text() == "Notes"


@pytest.mark.parametrize("second", [{}, {"overwrite": True, "seed": 1}])
def test_a_second_run_in_one_folder_is_refused(saved_model, tmp_path, second):
    def start_another(*arguments, **keywords):
        patch.stop()
        with pytest.raises(InputError, match="Another run is training"):
            train(saved_model, ROWS, tmp_path, **QUICK | second)
        return transformers.Trainer.train(*arguments, **keywords)

    patch = mock.patch.object(transformers.Trainer, "train", start_another)
    patch.start()
    assert train(saved_model, ROWS, tmp_path, **QUICK)["run"]["settings"]["seed"] == 42
    filelock.FileLock(tmp_path / "unfinished" / "lock", blocking=False).acquire()


def test_the_batch_is_as_asked_where_one_process_sees_several_gpus(saved_model, tmp_path, monkeypatch):
    """`TrainingArguments` counts the GPUs into `_n_gpu`, and `Trainer` multiplies the batch by that."""
    made, sizes = transformers.TrainingArguments.__post_init__, []

    def seeing_four(arguments):
        made(arguments)
        arguments._n_gpu = 4
        assert arguments.train_batch_size == 4 * arguments.per_device_train_batch_size

    step = transformers.Trainer.training_step
    monkeypatch.setattr(transformers.TrainingArguments, "__post_init__", seeing_four)
    monkeypatch.setattr(
        transformers.Trainer, "training_step", lambda *a, **k: (sizes.append(len(a[2]["labels"])), step(*a, **k))[1]
    )
    train(saved_model, ROWS, tmp_path, **QUICK)
    assert max(sizes) == QUICK["batch_size"]


def test_a_multimodal_checkpoint_trains_on_text(tmp_path):
    config = tiny.config("qwen3_5", vision_config={"depth": 1, "out_hidden_size": 32})
    config.text_config.pad_token_id = None
    torch.manual_seed(0)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path / "base")
    tiny.tokenizer("bare").save_pretrained(tmp_path / "base")
    report = train(tmp_path / "base", ROWS, tmp_path / "out", **QUICK | {"epochs": 4, "batch_size": 4})
    explain = transformers.pipeline("contrastive-attribution", str(tmp_path / "out"), method="gradient_norm")
    assert report["micro_f1"] == 1
    assert [found["prediction"] for found in explain(ROWS[:4])] == [row["label"] for row in ROWS[:4]]


def test_a_run_shows_a_bar_and_a_line_per_epoch(saved_model, tmp_path, capsys):
    train(saved_model, ROWS, tmp_path, **QUICK | {"epochs": 2})
    said = "".join(capsys.readouterr())
    assert "{" not in said
    assert "10/10" in said
    assert [said.count(f"Epoch {epoch}: loss 0.") for epoch in (1, 2)] == [1, 1]

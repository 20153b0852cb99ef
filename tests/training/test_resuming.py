"""A killed run ends with the unbroken run's weights, from any step of any epoch."""

import json
import os
import random
import sys
from pathlib import Path
from unittest import mock

import launching
import pytest
import tiny
import transformers
from compatibility import killed, read
from safetensors.torch import load_file

from hf_contrastive import InputError, explain_corpus, train
from hf_contrastive.training import fitting

WORDS = tiny.CORPUS[0].split()
_draw = random.Random(0)
ROWS = [
    {"text": f"{' '.join(_draw.choices(WORDS, k=_draw.randint(1, 9)))} {row}", "label": _draw.choice(tiny.LABELS)}
    for row in range(44)
]
STEPS = 5  # in an epoch
KILLS = [*([step] for step in (1, 3, 5, 6, 7, 9, 10, 11, 13, 14)), [5, 7, 8, 10, 12]]
SETTINGS = {"learning_rate": 1e-3, "epochs": 3, "batch_size": 8}


def trained(model, folder, kills=()):
    """The last epoch's weights, after a kill at each of these steps."""
    with (
        mock.patch.object(fitting, "SAVE_SECONDS", 0),  # so it saves after each step
        mock.patch("hf_contrastive.training.trainer.ResumableTrainer._load_best_model"),
    ):
        for before, step in zip([0, *kills], kills, strict=False):
            with killed(fitting._SaveNowAndThen, "on_save", calls=step - before):
                train(model, ROWS, folder, **SETTINGS)
            assert list(Path(folder).glob(f"unfinished/*/checkpoints/checkpoint-{step}"))
        assert len(train(model, ROWS, folder, **SETTINGS)["validation_micro_f1_by_epoch"]) == 3
    return load_file(Path(folder, "model.safetensors"))


def differing(weights, others):
    return [name for name in weights if not weights[name].equal(others[name])]


@pytest.fixture(scope="module")
def unbroken(saved_model, tmp_path_factory):
    return trained(saved_model, tmp_path_factory.mktemp("unbroken"))


@pytest.mark.parametrize("kills", KILLS, ids=str)
def test_a_killed_run_ends_with_the_unbroken_runs_weights(kills, unbroken, saved_model, tmp_path):
    assert differing(trained(saved_model, tmp_path, kills), unbroken) == []


def test_a_checkpoint_whose_order_cannot_be_recovered_goes_on_and_says_so(saved_model, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "SAVE_SECONDS", 0)
    settings = SETTINGS | {"learning_rate": 1e-9}  # the first epoch stays the best, so the second's end is not kept
    with killed(fitting._SaveNowAndThen, "on_save", calls=2 * STEPS + 2):
        train(saved_model, ROWS, tmp_path, **settings)
    for order in tmp_path.rglob("row_order.json"):
        order.unlink()
    with pytest.warns(UserWarning, match="order of epoch 3"):
        assert len(train(saved_model, ROWS, tmp_path, **settings)["validation_micro_f1_by_epoch"]) == 3


def test_a_folder_whose_training_was_killed_says_so(saved_model, tmp_path):
    with killed(fitting._SaveNowAndThen, "on_save", calls=1):
        train(saved_model, ROWS, tmp_path / "model", **SETTINGS)
    with pytest.raises(InputError, match="has not finished"):
        explain_corpus(["Wow"], tmp_path / "out.jsonl", tmp_path / "model")


def test_two_processes_share_out_every_row_of_every_epoch_and_resume_alike(saved_model, tmp_path):
    launching.run(2, saved_model, tmp_path, program=[__file__])
    whole, resumed = (load_file(tmp_path / name / "model.safetensors") for name in ("whole", "resumed"))
    assert differing(resumed, whole) == []
    first, second = (json.loads((tmp_path / f"rows-{rank}.json").read_text()) for rank in (0, 1))
    for start in range(0, 3 * STEPS, STEPS):
        rows = {tuple(row) for batch in first[start : start + STEPS] + second[start : start + STEPS] for row in batch}
        assert len(rows) == read(tmp_path / "whole/training.json")["rows"]["train"]


if __name__ == "__main__":
    batches, step = [], transformers.Trainer.training_step

    def noting(trainer, model, inputs, *arguments):
        pairs = zip(inputs["input_ids"], inputs["attention_mask"], strict=True)
        batches.append([ids[mask == 1].tolist() for ids, mask in pairs])
        return step(trainer, model, inputs, *arguments)

    with mock.patch.object(transformers.Trainer, "training_step", noting):
        trained(sys.argv[1], Path(sys.argv[2], "whole"))
    Path(sys.argv[2], f"rows-{os.environ['RANK']}.json").write_text(json.dumps(batches))
    trained(sys.argv[1], Path(sys.argv[2], "resumed"), [5, 8, 12])

"""The editor's words and fluency, against transformers' fill-mask pipeline."""

import numpy as np
import pytest
import tiny
import torch
import transformers

from hf_contrastive.editing.editor import Place, load_editor

TEXT = "She works as a nurse on a ward"
NURSE = Place(TEXT, 15, 20)


@pytest.fixture(params=["roberta", "distilbert", "mobilebert", "modernbert"])
def fill(request):
    tokenizer = tiny.tokenizer(mask_token=transformers.AddedToken("<mask>", lstrip=True))
    model = tiny.model(request.param, "masked", vocab_size=len(tokenizer))
    return transformers.pipeline("fill-mask", model=model, tokenizer=tokenizer, device=model.device)


def test_it_proposes_the_likeliest_whole_words_but_the_old_one(fill):
    ranked = [x["token_str"] for x in fill(TEXT.replace("nurse", "<mask>"), top_k=len(fill.tokenizer))]
    words = [word[1:] for word in ranked if word[0] == " " and word[1:].isalpha() and word != " nurse"]
    expected = list({word.lower(): None for word in words})
    proposals = load_editor(fill, torch.device("cpu")).proposals(NURSE, 12)
    assert len(proposals) > 3
    assert [word.lower() for word in proposals] == expected[: len(proposals)]


def test_fluency_is_the_mean_log_probability_around_the_place(fill):
    words, chances = TEXT.split(), []
    for index in range(2, 7):
        masked = " ".join([*words[:index], "<mask>", *words[index + 1 :]])
        chances.append(fill(masked, targets=[f"Ġ{words[index]}"])[0]["score"])
    assert load_editor(fill, torch.device("cpu")).fluency(NURSE) == pytest.approx(np.log(chances).mean(), abs=1e-4)


def test_text_beyond_its_window_plays_no_part(fill):
    editor, padding = load_editor(fill, torch.device("cpu")), " A dog runs ." * 30
    near, far = (
        Place(padding * n + " " + TEXT + padding * n, len(padding) * n + 16, len(padding) * n + 21) for n in (1, 50)
    )
    assert editor.proposals(near, 12) == editor.proposals(far, 12) != []

"""The figures that follow from the released data alone, to the digits that the docs show."""

import os
from pathlib import Path

import pytest
from datasets import load_dataset

from hf_contrastive import scoring

DATA = os.environ.get("HF_CONTRASTIVE_DATA")
pytestmark = pytest.mark.skipif(not DATA, reason="HF_CONTRASTIVE_DATA is not set")


@pytest.fixture(scope="module")
def bios():
    return load_dataset("medical_bios", "rationales", split="test")


@pytest.mark.parametrize(
    ("profession", "size", "expected"),
    [
        ("psychologist", 28, [0.5095, 0.4435, 0.4863]),
        ("surgeon", 17, [0.5524, 0.4331, 0.6213]),
        ("nurse", 32, [0.4836, 0.3936, 0.4713]),
        ("dentist", 16, [0.7334, 0.5366, 0.6260]),
        ("physician", 20, [0.4005, 0.2725, 0.2350]),
        (None, 113, [0.5261, 0.4112, 0.4777]),
    ],
)
def test_agreement_across_and_within_settings(bios, profession, size, expected):
    rows = bios.filter(lambda row: profession in (None, row["target"]))
    stop_words = Path(DATA, "lexicons", "nltk_english_stopwords.txt").read_text().split()
    groups = rows["annotations"], rows["contrastive_annotations"]
    found = [
        scoring.agreement_across(*groups, rows["words"], stop_words),
        *(scoring.agreement_within(group, rows["words"], stop_words) for group in groups),
    ]
    assert (len(rows), [round(one["kappa"], 4) for one in found]) == (size, expected)


def test_agreement_over_every_word(bios):
    assert round(scoring.agreement_across(bios["annotations"], bios["contrastive_annotations"])["kappa"], 4) == 0.5078
    assert round(scoring.rationale_agreement(bios["rationales"], bios["contrastive_rationales"])["kappa"], 4) == 0.5078


@pytest.mark.parametrize(("prefix", "expected"), [("", (7.761, 1.7271, 4, 4)), ("contrastive_", (4.221, 1.1439, 1, 1))])
def test_length_and_entropy(bios, prefix, expected):
    masks = [scoring.majority_vote(annotations) for annotations in bios[f"{prefix}annotations"]]
    assert masks == list(bios[f"{prefix}rationales"])
    length, entropy = scoring.rationale_length(masks), scoring.explanation_entropy(masks)
    found = round(length["length"], 3), round(entropy["entropy"], 4), length["empty"], entropy["entropy_undefined"]
    assert found == expected


def test_the_entropies_differ(bios):
    assert f"{scoring.entropy_test(bios['rationales'], bios['contrastive_rationales'])['p']:.1e}" == "3.5e-07"


def test_gaze_against_annotation():
    rows = load_dataset("sentiment_rationales", "sst2_gaze", split="test")
    assert round(scoring.rationale_agreement(rows["gaze"], rows["rationales"])["kappa"], 4) == 0.3107


def test_sizes_and_overlaps(bios):
    standard = load_dataset("medical_bios")
    assert standard.num_rows == {"train": 8000, "validation": 1000, "test": 1000}
    texts = {split: set(rows["text"]) for split, rows in standard.items()}
    assert [sum(text in texts[split] for text in bios["text"]) for split in texts] == [0, 96, 17]
    sizes = [
        len(load_dataset("sentiment_rationales", name, split="test")) for name in ("sst2", "dynasent", "sst2_gaze")
    ]
    assert sizes == [263, 473, 263]
    assert [len(load_dataset("dynasent", name, split="test")) for name in ("r1", "r2")] == [3600, 720]
    assert len(load_dataset("dbpedia_animals", split="all")) > 0

"""Small invented files in the upstream formats."""

import csv
import io
import json
import zipfile

BIOS = {
    "nurse": "She coordinates bedside care on a ward .",
    "physician": "He runs a family practice downtown .",
    "surgeon": "She repairs knees in the operating room .",
    "dentist": "He fits crowns and treats gums .",
    "psychologist": "She offers therapy to anxious teens .",
}
SENTENCES = {"301": ("A dull film .", "negative"), "550": ("A fine film .", "positive")}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def table(header, rows):
    buffer = io.StringIO()
    csv.writer(buffer).writerows([header.split(), *rows])
    return buffer.getvalue().encode()


def archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return buffer.getvalue()


def bios(train=20):
    plain = [
        {"text": text, "full_text": f"A {title}. {text}", "title": title, "label": None, "gender": "MF"[text[0] == "S"]}
        for title, text in BIOS.items()
    ]
    annotated = []
    for record in plain:
        words = record["text"].split()
        wide, narrow, other = ([int(i in chosen) for i in range(len(words))] for chosen in ((1, 2, 3), (2,), (2, 4)))
        own = {"words": words, "foil": "nurse" if record["title"] == "physician" else "physician"}
        own |= {"rationales": wide, "annotations": [wide, wide, other]}
        own |= {"contrastive_rationales": narrow, "contrastive_annotations": [narrow, other, narrow]}
        annotated.append(record | own)
    members = {"train": (plain * train)[:train], "validation": plain, "test": plain * 2, "test_rationales": annotated}
    return archive({"__MACOSX/._train.jsonl": b"\0", **{f"{name}.jsonl": lines(own) for name, own in members.items()}})


def annotations():
    answers = [("PASSED", True, "2,3"), ("PASSED", True, "2.0"), ("FAILED", True, "3"), ("PASSED", False, "3")]
    rows = [
        ["", key, text, label, label if agrees else "no sentiment", check, positions]
        for key, (text, label) in SENTENCES.items()
        for check, agrees, positions in answers
    ]
    return table("annotator originaldata_id sentence original_label label attentioncheck rationale_index", rows)


def gaze(reader):
    """Reader 3's export numbers the second sentence 100 too low. Only that reader looks at its first word."""
    times = {
        1: [0, 30 * reader, 10 * reader, ""],
        150 if reader == 3 else 250: [1, 0, 0, 0] if reader == 3 else [0, 1, 0, 0],
    }
    return table("Sent_ID TRT", [[f"{key}_NR", time] for key, own in times.items() for time in own])


def dynasent():
    labels = ["negative", "positive", "neutral", "mixed", None]
    return archive(
        {
            f"dynasent-v1.1/dynasent-v1.1-{name}-{split}.jsonl": lines(
                {"sentence": f"{name} {split} {label}", "gold_label": label} for label in labels
            )
            for name in ("round01-yelp", "round02-dynabench")
            for split in ("train", "dev", "test")
        }
    )


def dbpedia():
    rows = [[f"Animal {i} is small.", "Species", "Animal", ("Bird", "Fish")[i % 2]] for i in range(20)]
    return table("text l1 l2 l3", [["A fern.", "Species", "Plant", "Fern"], *rows])


def files():
    return {
        "medical_bios/bios.zip": bios(),
        "sentiment_rationales/SST_annot_before_exclusions.csv": annotations(),
        "sentiment_rationales/dynasent_annot_before_exclusions.csv": annotations(),
        **{f"sentiment_rationales/zuco/{reader}_SR.csv": gaze(reader) for reader in range(1, 13)},
        "dynasent/dynasent-v1.1.zip": dynasent(),
        **{f"dbpedia_animals/DBPEDIA_{split}.csv": dbpedia() for split in ("train", "val", "test")},
    }


def write(folder):
    for name, content in files().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder

"""Users' files, as people really have them."""

import bz2
import csv
import datetime
import gc
import gzip
import io
import json
import lzma

import datasets
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_contrastive import InputError
from hf_contrastive.data.sources import open_table
from hf_contrastive.data.table import BadRow, Fields, Reading

pytestmark = pytest.mark.filterwarnings("ignore:.*(taken as the header|is not UTF-8)")

TEXTS = ["NA", "null", "007", 'Zoë said, "très bien"; the café’s crème brûlée was déjà vu.']  # noqa: RUF001
ROWS = [{"id": f"0{i}", "text": text, "target": "nurse"} for i, text in enumerate(TEXTS)]
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
INPUTS = [{"text": text, "target": "nurse"} for text in TEXTS]


def as_csv(grid=GRID, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(grid)
    return buffer.getvalue()


def saved(folder, name, content, encoding="utf-8"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return folder / name


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, grid in sheets.items():
        sheet = book.create_sheet(name)
        for row in grid:
            sheet.append(row)
    book.save(folder / "rows.xlsx")
    return folder / "rows.xlsx"


def rows(source, **reading):
    return list(open_table(source, Reading(**reading)).rows())


def inputs(source, **reading):
    table = open_table(source, Reading(**reading))
    return list(map(Fields(table, Reading(**reading)), table.rows()))


GRIDS = {
    "clean": GRID,
    "title": [["Survey of films"], [], *GRID],
    "metadata": [["Exported", "today", "by hand"], [], *GRID],
    "groups": [["about", "", "labels"], *GRID],
    "empty rows": [[], *GRID[:2], [], ["", "", ""], [" "], *GRID[2:], []],
    "offset": [[], *(["", *row, ""] for row in GRID)],
    "spaces in names": [[" id", "text ", "target"], *GRID[1:]],
}


@pytest.mark.parametrize("layout", GRIDS)
def test_layouts_of_a_table(tmp_path, layout):
    for separator in ",;\t|":
        assert rows(saved(tmp_path, "rows.csv", as_csv(GRIDS[layout], delimiter=separator))) == ROWS
    assert rows(workbook(tmp_path, notes=[["Read me"]], data=GRIDS[layout])) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, end):
    lines = "".join(json.dumps(row, ensure_ascii=False) + end for row in ROWS)
    assert rows(saved(tmp_path, "rows.CSV", as_csv(lineterminator=end), encoding)) == ROWS
    assert rows(saved(tmp_path, "rows.jsonl", lines + end, encoding)) == ROWS
    assert rows(saved(tmp_path, "rows.json", json.dumps(ROWS, ensure_ascii=False), encoding)) == ROWS
    assert rows(saved(tmp_path, "rows.txt", (end * 2).join(TEXTS), encoding)) == [{"text": text} for text in TEXTS]


def test_guesses_are_announced_and_can_be_overruled(tmp_path):
    path = saved(tmp_path, "rows.csv", "Title\n\n" + as_csv(), "cp1252")
    with pytest.warns(UserWarning, match="--encoding"), pytest.warns(UserWarning, match="Row 3 .* --header-row"):
        rows(path)
    assert rows(saved(tmp_path, "rows.txt", "Łódź", "cp1250"), encoding="cp1250") == [{"text": "Łódź"}]
    assert inputs(saved(tmp_path, "rows.txt", "id#text\n1#a;b"), separator="#") == [{"text": "a;b"}]


def test_the_first_accent_may_come_late(tmp_path):
    path = saved(tmp_path, "rows.txt", "A dull film.\n" * 50_000 + TEXTS[-1], "cp1252")
    assert rows(path)[-1] == {"text": TEXTS[-1]}


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")).filter(str.strip), min_size=1), st.data()
)
def test_any_text_survives_a_csv_file(tmp_path_factory, texts, data):
    content = as_csv([["id", "text"], *enumerate(texts)], delimiter=data.draw(st.sampled_from(",;|")))
    assert [row["text"] for row in rows(saved(tmp_path_factory.getbasetemp(), "any.csv", content))] == texts


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.csv", "ID,TEXT ,Target\n1,Wow,\n", ["Wow"]),
        ("a.csv", 'id, text\n1, "Wow, a dog"\n', ["Wow, a dog"]),
        ("a.csv", "```csv\ntext,id\nWow,1\n```\n", ["Wow"]),
        ("a.csv", "id,text\n1, Wow \n", [" Wow "]),
        ("a.csv", "sep=;\nid;text\n1;Wow, a, dog\n", ["Wow, a, dog"]),
        ("a.csv", "id,text\n1,Wow,\n2,Dull,\n", ["Wow", "Dull"]),
        ("a.csv", 'text\nWow, a dog; a cat\n"A ""film"""\n', ["Wow, a dog; a cat", 'A "film"']),
        ("a.csv", ",sentence,label\n0,Wow,text\n", ["Wow"]),
        ("a.csv", ",utterance,label\n0,Wow,text\n1,Dull,review\n", None),
        ("a.csv", "id,utterance,label\n0,Wow,text\n1,Dull,review\n", ["Wow", "Dull"]),
        ("a.csv", "text,id\n" + "long " * 40_000 + ",1\n", ["long " * 40_000]),
        ("a.tsv", 'sentence\tlabel\n"Wow" he said\t1\n"Dull"\t0\n', ['"Wow" he said', '"Dull"']),
        ("a.tsv", 'sentence\tlabel\n"Wow\t1\nDull"\t0\n', ['"Wow', 'Dull"']),
        ("a.tsv", 'sentence\tlabel\n"Two\nlines"\t1\n', ["Two\nlines"]),
        ("a.json", '{"text": "Wow"}\n{"text": "Dull"}\n', ["Wow", "Dull"]),
        ("a.jsonl", '[\n"Wow",\n"Dull"]', ["Wow", "Dull"]),
        ("a.jsonl", '{"text": "Wow", "words": ["Wow"]}', ["Wow"]),
        ("a.json", '[{"text": "Wow", "score": NaN}]', ["Wow"]),
        ("a.json", '{"version": 1, "data": [{"text": "Wow"}]}', ["Wow"]),
        ("a.json", '{"text": ["Wow", "Dull"], "id": [1, 2]}', ["Wow", "Dull"]),
        ("a.json", '{"text": {"0": "Wow", "1": "Dull"}}', ["Wow", "Dull"]),
        ("a.txt", "Wow\u2028still\x0cone \n", ["Wow\u2028still\x0cone"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_texts_that_are_found(tmp_path, name, content, texts):
    path = saved(tmp_path, name, content)
    if texts is None:
        with pytest.raises(InputError, match=r"'column_1', 'utterance', 'label'.*--text-column"):
            inputs(path)
    else:
        assert [given["text"] for given in inputs(path)] == texts


def test_a_file_without_a_header(tmp_path):
    path = saved(tmp_path, "a.csv", "Great film\nDull, very dull\n")
    with pytest.raises(InputError, match="--header-row"):
        inputs(path)
    with pytest.raises(InputError, match="--header-row 0"):
        inputs(saved(tmp_path, "b.csv", "Great film\nDull film\n"))
    assert inputs(path, header_row=0) == [{"text": "Great film"}, {"text": "Dull, very dull"}]
    path = saved(tmp_path, "a.csv", "Great film;1\nDull;0\n")
    assert inputs(path, header_row=0, text_column="column_1") == [{"text": "Great film"}, {"text": "Dull"}]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.csv", b"id,text,note\n1,Wow,\n2,Dull, very,\n3,Fine,\n", "4 cells for 3 columns"),
        ("a.csv", b'id,text\n1,Wow\n2,"Dull" film\n3,Fine\n', "Line 3 has a stray quote"),
        ("a.jsonl", b'{"text": "Wow"}\n\n{"text": \n{"text": "Fine"}', "Line 3 is not valid JSON"),
        ("a.json", b'["Wow", 7, "Fine"]', "It is 7"),
        ("a.txt", b"Wow\nDull \xff\nFine", "--encoding"),
    ],
)
def test_a_bad_row_spoils_no_other(tmp_path, name, content, reason):
    table = open_table(saved(tmp_path, name, content), Reading(encoding="utf-8"))
    fields, (first, bad, last) = Fields(table, Reading()), table.rows()
    assert [fields(first), fields(last)] == [{"text": "Wow"}, {"text": "Fine"}]
    with pytest.raises(InputError, match=reason):
        fields(bad)


def test_deep_json_is_read_whole_or_refused_and_never_streamed(tmp_path, monkeypatch):
    monkeypatch.delattr("ijson.items")
    deep = "[" * 200 + "]" * 200
    assert rows(saved(tmp_path, "a.json", f'[{{"text": "Wow", "x": {deep}}}]'))[0]["text"] == "Wow"
    with pytest.raises(InputError, match="nested too deeply"):
        rows(saved(tmp_path, "b.json", "[" * 200_000))


def test_a_number_that_is_too_long_for_python_names_the_file(tmp_path):
    with pytest.raises(InputError, match=r"a\.json is not valid JSON.*digits"):
        rows(saved(tmp_path, "a.json", '[{"text": "Wow", "n": ' + "1" * 5000 + "}]"))


def test_a_bad_first_line_of_json_lines(tmp_path):
    first, second = rows(saved(tmp_path, "a.jsonl", '// note\n{"text": "Wow"}'))
    assert isinstance(first, BadRow)
    assert second == {"text": "Wow"}


@pytest.mark.parametrize(
    ("name", "content", "reading", "message"),
    [
        ("a.csv", "", {}, "no rows"),
        ("a.jsonl", "", {}, "no rows"),
        ("a.csv", "title,summary\na,b", {}, "'title', 'summary'. Name one with --text-column"),
        ("a.csv", "review,comment\na,b", {}, "--text-column"),
        ("a.csv", "id,text\na,b", {"text_column": "body"}, "no column 'body'"),
        ("a.csv", "text,text\na,b", {}, "more than one column named 'text'"),
        ("a.csv", "text\na", {"encoding": "runes"}, "no encoding 'runes'"),
        ("a.csv", "text\na", {"separator": "::"}, "one character"),
        ("a.csv", "text\na", {"split": "test"}, "has no splits"),
        ("a.json", '[{"text": "a"},\n]', {}, "not valid JSON .*line 2"),
        ("a.xlsx", "text", {}, "not a workbook"),
        ("a.parquet", "text", {}, "could not be read"),
        ("a.pdf", "text", {}, r"must end in \.csv"),
    ],
)
def test_refusals_name_the_cause(tmp_path, name, content, reading, message):
    with pytest.raises(InputError, match=message):
        inputs(saved(tmp_path, name, content), **reading)


def test_a_missing_file_is_not_looked_for_on_the_hub(tmp_path):
    with pytest.raises(InputError, match="There is no file"):
        rows(tmp_path / "absent.csv")


def test_sheets_and_their_cells(tmp_path):
    path = workbook(tmp_path, one=GRID, two=[["text", "when", "ok"], [1984, datetime.date(2024, 1, 2), True]])
    with pytest.raises(InputError, match=r"'one', 'two'.*--sheet"):
        rows(path)
    assert rows(path, sheet="two") == [{"text": "1984", "when": "2024-01-02", "ok": "TRUE"}]


@pytest.mark.parametrize("words", ['["Wow", "dog"]', "['Wow', 'dog']", "Wow dog", "['Wow' 'dog']"])
def test_words_in_a_cell(tmp_path, words):
    path = saved(tmp_path, "a.csv", as_csv([["text", "Words", "foil"], ["Wow dog", words, ""]]))
    assert inputs(path) == [{"text": "Wow dog", "words": ["Wow", "dog"]}]


def test_datasets_give_class_names_for_class_ids(tmp_path):
    dataset = datasets.Dataset.from_list([{**row, "target": 1} for row in ROWS])
    dataset = dataset.cast_column("target", datasets.ClassLabel(names=["surgeon", "nurse"]))
    dataset.to_parquet(tmp_path / "rows.parquet")
    dataset.save_to_disk(tmp_path / "one")
    datasets.DatasetDict(train=dataset.select([0]), test=dataset).save_to_disk(tmp_path / "two")
    sources = [dataset.with_format("numpy"), dataset.to_iterable_dataset(), tmp_path / "rows.parquet", tmp_path / "one"]
    for source in [*sources, pd.DataFrame(ROWS), ROWS]:
        assert inputs(source) == INPUTS
    assert inputs(tmp_path / "two", split="test") == INPUTS
    with pytest.raises(InputError, match=r"train, test.*--split"):
        rows(tmp_path / "two")
    with pytest.raises(InputError, match="more than once"):
        rows(iter(ROWS))


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".XZ", lzma)])
def test_compressed_files(tmp_path, suffix, module):
    content = module.compress(as_csv(delimiter=";").encode("utf-16"))
    assert rows(saved(tmp_path, f"rows.csv{suffix}", content)) == ROWS
    with pytest.raises(InputError, match=rf"cut.csv{suffix} could not be read"):
        rows(saved(tmp_path, f"cut.csv{suffix}", content[:-20]))


def test_a_folder_and_a_pattern_read_as_their_files_do(tmp_path):
    saved(tmp_path, "part10.jsonl.gz", gzip.compress(json.dumps(ROWS[3]).encode()))
    saved(tmp_path, "part2.csv", as_csv([["ID", "Text", "target"], GRID[3]], delimiter=";"))
    saved(tmp_path, "part1.csv", as_csv(GRID[:3]))
    saved(tmp_path, "README.md", "Notes")
    saved(tmp_path, "out.jsonl", json.dumps(ROWS[0]))
    saved(tmp_path, "out.jsonl.meta.json", "{}")
    assert rows(tmp_path) == rows(tmp_path, split="train") == rows(f"{tmp_path}/part*") == ROWS
    assert rows(f"{tmp_path}/*.csv", head=2) == ROWS[:2]
    saved(tmp_path, "notes.pdf", "")
    with pytest.warns(UserWarning, match="not read: notes.pdf"):
        rows(tmp_path)
    with pytest.raises(InputError, match="No file matches"):
        rows(f"{tmp_path}/*.tsv")


def test_a_folder_of_splits_with_flags(tmp_path):
    (tmp_path / "test").mkdir()
    for name in ("train-0.csv", "train-1.csv", "test/a.csv"):
        saved(tmp_path, name, "Łódź#NA", "cp1250")
    flags = {"encoding": "cp1250", "separator": "#", "header_row": 0}
    assert rows(tmp_path, split="train", **flags) == 2 * rows(tmp_path, split="test", **flags)
    assert rows(tmp_path, split="test", **flags) == [{"column_1": "Łódź", "column_2": "NA"}]


@pytest.mark.parametrize(
    "content", [as_csv(), json.dumps(ROWS, indent=1), "\n".join(map(json.dumps, ROWS)), "\n".join(TEXTS)]
)
def test_standard_input(content, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    table = open_table("-", Reading())
    gc.collect()
    assert [row["text"] for row in table.rows()] == [row["text"] for row in table.rows()] == TEXTS


@pytest.mark.filterwarnings("ignore:Lines 2 to 3")
@pytest.mark.parametrize("index", [True, False])
def test_a_cell_with_a_tab_and_a_line_break(tmp_path, index):
    frame = pd.DataFrame({"text": ["a\tb\nc", "Wow"], "label": [1, 0]})
    frame.to_csv(tmp_path / "a.tsv", sep="\t", index=index)
    assert [row["text"] for row in rows(tmp_path / "a.tsv")] == frame["text"].tolist()


def test_rows_between_two_quotes_are_warned_of(tmp_path, recwarn):
    rows(saved(tmp_path, "a.csv", 'id,text\n1,"Two\nlines"\n2,"Dear all\nWell, no"\n3,"Price\n\n1,000"\n'))
    assert not recwarn
    with pytest.warns(UserWarning, match="Lines 4 to 7 .* look like rows"):
        rows(saved(tmp_path, "a.csv", 'id,text\n0,"Two\nlines"\n1,"Wow\n2,Dull\n3,Fine\n4,Good"\n'))


@pytest.mark.parametrize("content", ["id,utterance\n1,Hi\n\n2,review\n", "id,utterance\na,Hi\n\nb,review\nc,Wow\n"])
def test_a_value_after_an_empty_row_is_no_header(tmp_path, content):
    assert [given["text"] for given in inputs(saved(tmp_path, "a.csv", content))][:2] == ["Hi", "review"]


def test_an_object_keyed_by_id(tmp_path):
    content = {row["id"]: {"text": row["text"], "target": row["target"]} for row in ROWS}
    assert rows(saved(tmp_path, "a.json", json.dumps(content))) == ROWS


@pytest.mark.parametrize("text", ["It cost £5", "naïve"])
def test_a_short_legacy_file_and_the_line_that_its_warning_shows(tmp_path, text):
    with pytest.warns(UserWarning, match=f"read as cp1252: '{text}'.*--encoding"):
        assert rows(saved(tmp_path, "a.csv", f"text\n{text}\n", "cp1252")) == [{"text": text}]

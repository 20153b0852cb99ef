"""The pictures of components, and the command."""

import io

import pytest
import tiny
from matplotlib import image
from rich.console import Console

from hf_contrastive import InputError, load_components
from hf_contrastive.cli import main
from hf_contrastive.display.component_terminal import show_components

pytestmark = pytest.mark.filterwarnings("ignore::hf_contrastive.MisleadingWarning")

TEXT, BASELINE = "She works as a nurse", "She works as a surgeon"
HOSTILE = "<img src=x onerror=alert(1)> [bold]$x^{ \x1b[31m"


def printed(found, width=80):
    console = Console(file=io.StringIO(), width=width)
    show_components(found, console)
    return console.file.getvalue()


@pytest.fixture(scope="module")
def found():
    return tiny.explainer().components(TEXT, baseline=BASELINE)


def test_the_page_has_each_score_in_its_cell_and_fits_a_phone(found, tmp_path, open_page):
    found.save(tmp_path / "page.html")
    page = open_page(tmp_path / "page.html", viewport={"width": 360, "height": 700})
    for label, scores in (("Heads", found.heads), ("Residual stream", list(zip(*found.residual, strict=True)))):
        cells = page.locator(f'[aria-label="{label}"] td').evaluate_all("cells => cells.map(x => +x.dataset.score)")
        assert cells == pytest.approx([score for row in scores for score in row], rel=0.06, abs=1e-4)
    assert page.locator("td.measured").count() == sum(x["kind"] != "neuron" for x in found.top + found.chance)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_terminal_shows_the_strongest_head_as_nine_where_there_is_no_colour(found):
    head = next(x for x in found.top if x["kind"] == "head")
    lines = printed(found).splitlines()
    row = lines[next(i for i, line in enumerate(lines) if line.startswith("layer")) + 1 + head["layer"]]
    assert row.split()[1 + head["index"]] == ("9" if head["score"] > 0 else "-9")


@pytest.mark.parametrize(("family", "kind"), [("mamba", "causal"), ("t5", "seq2seq"), ("jamba", "causal")])
def test_every_display_keeps_text_as_text_for_any_anatomy(family, kind, tmp_path):
    found = tiny.explainer(family, kind).components([HOSTILE + " a" * 30, TEXT], sample=int(family != "t5"))
    assert "<img" not in found.to_html() + found._repr_html_()
    assert "&lt;img" in found._repr_html_()
    assert "\x1b" not in printed(found, 40) + found.to_html()
    assert "48 strongest of" in found.to_html()
    found.save(tmp_path / "figure.png")
    pixels = image.imread(tmp_path / "figure.png")
    assert (abs(pixels[..., 0] - pixels[..., 2]) > 0.3).any()


def test_figures_for_a_paper(found, tmp_path):
    for suffix, start in (("pdf", b"%PDF"), ("svg", b"<?xml")):
        found.save(tmp_path / f"figure.{suffix}")
        assert (tmp_path / f"figure.{suffix}").read_bytes().startswith(start)
    with pytest.raises(InputError, match="must end in"):
        found.save(tmp_path / "figure.tex")


def test_the_command_gives_what_python_does(found, saved_model, tmp_path, capsys):
    output = tmp_path / "found.json"
    assert main(["components", TEXT, "--baseline", BASELINE, "--model", saved_model, "--output", str(output)]) == 0
    assert load_components(output) == found
    assert "Where does the model prefer" in capsys.readouterr().out


def test_the_command_reads_each_rows_contrast_and_baseline(saved_model, tmp_path, capsys):
    rows = [(TEXT, BASELINE, "nurse", "surgeon"), (BASELINE, TEXT, "physician", "nurse")]
    path, output = tmp_path / "prompts.csv", tmp_path / "found.json"
    path.write_text("prompt,corrupted,target,foil\n" + "".join(",".join(row) + "\n" for row in rows))
    flags = ["components", "--input", str(path), "--baseline-column", "corrupted", "--model", saved_model]
    assert main([*flags, "--output", str(output), "--follow", "mlp 1"]) == 0
    inputs = [dict(zip(("text", "baseline", "target", "foil"), row, strict=True)) for row in rows]
    assert load_components(output) == tiny.explainer().components(inputs, follow="mlp 1")
    path.write_text(path.read_text() + f"{TEXT},A dog,nurse,surgeon\n")
    assert main(flags) == 2
    assert "Row 3: The prompt has" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--baseline-column", "other"], "--baseline-column goes with --input"),
        (["--output", "found.parquet"], "must end in"),
        (["--follow", "attention"], "names no component"),
    ],
)
def test_the_command_refuses_before_it_loads_a_model(flags, message, capsys):
    assert main(["components", TEXT, "--model", "no-such-folder", *flags]) == 2
    assert message in capsys.readouterr().err

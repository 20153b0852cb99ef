"""That a figure can stand alone, and leaves the process as it was."""

import itertools
import re
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import matplotlib.style
import pytest
from invented import explanation
from matplotlib.figure import Figure
from matplotlib.textpath import TextToPath

from hf_contrastive import Entities, InputError
from hf_contrastive.studies.plots import plot
from hf_contrastive.studies.sections import SECTIONS

NO_GAIN = [
    {"model": "m", "method": "lrp", "human": "plain", "set": "s", "mode": mode, "estimate": 0.0, "low": 0, "high": 0}
    for mode in ("predicted", "gold")
]


def printed(result, path):
    result.save(path)
    content = path.read_text(encoding="utf-8")
    return (
        " ".join(re.findall("<!-- (.*?) -->", content)) if path.suffix == ".svg" else content.replace("$-$", "\u2212")
    )


@pytest.mark.parametrize("suffix", ["svg", "tex"])
def test_a_figure_names_model_and_method_and_numbers_each_colour_bar(tmp_path, suffix):
    content = printed(explanation("A dull film.", model="acme/tagger"), tmp_path / f"e.{suffix}")
    assert "model: acme/tagger" in content and "method: lrp" in content
    assert re.findall(r"against (\u2212[\d.]+)", content) == ["\u22120.5", "\u22122", "\u22121.5"]
    assert re.findall(r"(\+[\d.]+) for", content) == ["+0.5", "+2", "+1.5"]
    content = printed(explanation("Wow", model=str(tmp_path / "mine"), truncated=True), tmp_path / f"e.{suffix}")
    assert "model: mine" in content and "did not see the grey words" in content


@pytest.mark.parametrize("suffix", ["svg", "tex"])
def test_a_figure_without_entities_shows_the_text(tmp_path, suffix):
    content = printed(Entities("Nothing happened"), tmp_path / f"e.{suffix}")
    assert all(word in content for word in ("entity", "Nothing", "happened")) and "against" not in content


def test_threads_that_draw_leave_the_settings_as_they_were(tmp_path, monkeypatch):
    """The second thread begins while the first draws, and ends after it, if it is let in."""
    first_draws, second_draws, first_ended = (threading.Event() for _ in range(3))
    savefig = Figure.savefig

    def interleaved(*arguments, **options):
        if first_draws.is_set():
            second_draws.set()
            first_ended.wait(5)
        else:
            first_draws.set()
            second_draws.wait(0.5)
        savefig(*arguments, **options)

    monkeypatch.setattr(Figure, "savefig", interleaved)
    settings, filters = dict(matplotlib.rcParams.copy()), list(warnings.filters)
    with ThreadPoolExecutor(2) as threads:
        first = threads.submit(explanation("Wow").save, tmp_path / "e.pdf")
        first_draws.wait(30)
        second = threads.submit(plot, SECTIONS["differences"], NO_GAIN)
        first.result()
        first_ended.set()
        second.result()
    names = [name for name in settings if name != "backend"]
    assert {name: matplotlib.rcParams[name] for name in names} == {name: settings[name] for name in names}
    assert warnings.filters == filters


def test_threads_that_save_under_one_name_do_not_collide(tmp_path, monkeypatch):
    both_have_written = threading.Barrier(2)
    monkeypatch.setattr("os.fsync", lambda _: both_have_written.wait(30))
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda text: explanation(text).save(tmp_path / "e.svg"), ["Wow", "Dull"]))
    assert [path.name for path in tmp_path.iterdir()] == ["e.svg"]


def test_the_users_style_does_not_change_a_figure(tmp_path):
    explanation("Wow").save(tmp_path / "plain.png")
    with matplotlib.style.context(["dark_background", {"savefig.bbox": "tight"}]):
        explanation("Wow").save(tmp_path / "dark.png")
    assert (tmp_path / "dark.png").read_bytes() == (tmp_path / "plain.png").read_bytes()


def test_too_long_a_text_is_refused_without_being_set(tmp_path, monkeypatch):
    measure, calls = TextToPath.get_text_width_height_descent, itertools.count()

    def counted(*arguments):
        assert next(calls) < 200, "it measures word after word"
        return measure(*arguments)

    monkeypatch.setattr(TextToPath, "get_text_width_height_descent", counted)
    with pytest.raises(InputError, match=r"holds 900 lines.*\.html"):
        explanation(" ".join(f"w{number}" for number in range(30_000))).save(tmp_path / "e.png")


def test_an_axis_does_not_magnify_rounding_errors():
    ticks = re.findall(r">(\u2212?[\d.e\u2212]+)</text>", plot(SECTIONS["differences"], NO_GAIN))
    assert len(ticks) > 2 and not any("e" in tick for tick in ticks)

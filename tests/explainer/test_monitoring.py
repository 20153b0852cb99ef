"""Following a call's progress, and cancelling it."""

import threading

import pytest
import tiny

from hf_contrastive import Cancelled, Monitor, explain_corpus, from_function, load_explanations

TEXTS = [f"A dull film , number {number} ." for number in range(100)]


def evenly(texts):
    return [[0.5, 0.5]] * len(texts)


@pytest.fixture(params=["torch", "function"])
def explain(request):
    return tiny.explainer() if request.param == "torch" else from_function(evenly, ["bad", "good"])


def test_progress_rises_to_the_total(explain):
    seen = []
    with Monitor(seen.append):
        explain(TEXTS)
    assert seen == sorted(seen)
    assert {progress.total for progress in seen} == {100}
    assert len({progress.done for progress in seen}) > 2
    assert seen[-1].done == 100 <= seen[-1].evaluations


def test_one_slow_input_reports_and_stops_between_batches(explain):
    options = {"method": "shapley", "samples": 64, "batch_size": 4}
    monitor = Monitor(lambda progress: progress.evaluations > 8 and monitor.cancel())
    with pytest.raises(Cancelled), monitor:
        explain(TEXTS[0], **options)
    assert (monitor.progress.done, monitor.progress.total) == (0, 1)
    assert 8 < monitor.progress.evaluations <= 12
    assert explain(TEXTS[0], **options)["method"] == "shapley"


def test_another_thread_cancels_and_is_not_cancelled_itself():
    has_started, may_go_on, others = threading.Event(), threading.Event(), []

    def waiting(texts):
        has_started.set()
        assert may_go_on.wait(60), "One explainer has kept the other from running."
        return evenly(texts)

    def cancel():
        has_started.wait()
        monitor.cancel()
        try:
            others.append(from_function(evenly, ["bad", "good"])(TEXTS[0]))
        finally:
            may_go_on.set()

    thread = threading.Thread(target=cancel)
    with pytest.raises(Cancelled), Monitor() as monitor:
        thread.start()
        from_function(waiting, ["bad", "good"])(TEXTS[0])
    thread.join()
    assert len(others) == 1


def test_a_call_that_waits_for_its_turn_is_cancelled_at_once():
    has_started, may_go_on = threading.Event(), threading.Event()

    def waiting(texts):
        has_started.set()
        may_go_on.wait(60)
        return evenly(texts)

    explain = from_function(waiting, ["bad", "good"])
    first = threading.Thread(target=explain, args=[TEXTS[0]])
    first.start()
    has_started.wait()
    with pytest.raises(Cancelled), Monitor() as monitor:
        monitor.cancel()
        explain(TEXTS[1])
    assert first.is_alive()
    may_go_on.set()
    first.join()


def test_a_cancelled_corpus_resumes(tmp_path):
    explain, output, texts = tiny.explainer(), tmp_path / "out.parquet", TEXTS * 8
    monitor = Monitor(lambda progress: progress.done > 400 and monitor.cancel())
    with pytest.raises(Cancelled), monitor:
        explain_corpus(texts, output, explain, progress=False)
    with Monitor() as resumed:
        meta = explain_corpus(texts, output, explain, progress=False)
    assert 0 < meta["reused"] < 800
    assert resumed.progress[:2] == (800, 800)
    assert (meta["failed"], [result["text"] for result in load_explanations(output)]) == ([], texts)

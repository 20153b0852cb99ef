"""Stored work is found again for the same function, and never for another."""

import functools
import logging
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from scipy.special import softmax

from hf_contrastive import Cancelled, InputError, Monitor, explain_corpus, from_function

LABELS = ["bad", "good"]

# Each of these differs from its twin only on a word that no trial text has.
SOURCES = {
    "a constant": "def predict(texts): return table(texts, {weight})",
    "a global": "WEIGHT = {weight}\ndef predict(texts): return table(texts, WEIGHT)",
    "a default": "def predict(texts, weight={weight}): return table(texts, weight)",
    "a closure": "predict = (lambda weight: lambda texts: table(texts, weight))({weight})",
    "a helper's code": "def weight(): return {weight}\ndef predict(texts): return table(texts, weight())",
    "a partial": "predict = functools.partial(table, weight={weight})",
    "an array": "W = np.zeros(5000); W[4321] = {weight}\ndef predict(texts): return table(texts, W.sum())",
    "a tensor": "W = torch.tensor([{weight}])\ndef predict(texts): return table(texts, W.item())",
    "an attribute": "class Model:\n def predict(self, texts): return table(texts, self.weight)\n"
    "model = Model(); model.weight = {weight}; predict = model.predict",
    "a class": "class Model:\n weight = {weight}\n def __call__(self, texts): return table(texts, self.weight)\n"
    "predict = Model()",
    "a growing dict": "W = collections.defaultdict(float, zorp={weight})\n"
    "def predict(texts): return table(texts, 0 * sum(W[text] for text in texts) + W['zorp'])",
    "an order": "W = dict(sorted({{1.0: 'a', 2.0: 'b'}}.items(), reverse={weight} > 1))\n"
    "def predict(texts): return table(texts, next(iter(W)))",
    "a cached model": "W = [{weight}]\n@functools.lru_cache(1)\n"
    "def load(): return types.SimpleNamespace(weight=W.pop())\n"
    "def predict(texts): return table(texts, load().weight)",
    "a wrapper": "class Scaled:\n def __call__(self, texts): return self.__wrapped__(texts, self.weight)\n"
    "predict = functools.update_wrapper(Scaled(), table); predict.weight = {weight}",
    "a cached helper": "@functools.cache\ndef weight(): return {weight}\n"
    "def predict(texts): return table(texts, weight())",
}


def table(texts, weight):
    return softmax([[0, weight * ("zorp" in text)] for text in texts], 1)


def defined(source, weight):
    names = {"table": table, "np": np, "torch": torch, "functools": functools, "__name__": "__main__"}
    exec("import collections, types\n" + source.format(weight=weight), names)
    return names["predict"]


def identity(predict, labels=LABELS, **arguments):
    return from_function(predict, labels, **arguments).backend.identity()


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_a_function_is_known_by_all_that_it_refers_to(source):
    assert identity(defined(source, 1.0)) == identity(defined(source, 1.0)) != identity(defined(source, 2.0))


def test_a_model_that_is_imported_inside_the_function_is_followed(tmp_path, monkeypatch):
    (tmp_path / "my_weights.py").write_text("weight = 1.0")
    monkeypatch.syspath_prepend(tmp_path)

    def predict(texts):
        from my_weights import weight

        return table(texts, weight)

    before = identity(predict)
    sys.modules["my_weights"].weight = 2.0
    assert identity(predict) != before
    del sys.modules["my_weights"]


def test_the_labels_are_part_of_it():
    predict = defined(SOURCES["a constant"], 1.0)
    assert identity(predict) != identity(predict, LABELS[::-1])


def test_a_log_of_calls_is_not():
    def logging_function(calls):
        lock, logger = threading.Lock(), logging.getLogger("model")

        def predict(texts):
            with lock:
                logger.debug("%d texts", len(texts))
                calls.extend(texts)
            return table(texts, 1)

        return predict

    assert identity(logging_function([])) == identity(logging_function(["an earlier text"]))


def test_a_model_in_a_file_is_known_by_its_answers(tmp_path):
    def predict(texts):
        return softmax([[0, float((tmp_path / "bias").read_text())]] * len(texts), 1)

    identities = []
    for bias in "112":
        (tmp_path / "bias").write_text(bias)
        identities.append(identity(predict))
    assert identities[0] == identities[1] != identities[2]


class NativeSession:
    """Like a session of ONNX Runtime, whose state lies outside Python."""

    def __reduce_ex__(self, protocol):
        raise TypeError("cannot pickle")

    def run(self, texts):
        return table(texts, 1)


def test_a_model_that_cannot_be_read_is_never_taken_for_another_unless_it_has_a_version():
    with pytest.warns(UserWarning, match='NativeSession.*pass version="..."'):
        assert identity(NativeSession().run) != identity(NativeSession().run)
    first, again, second = (identity(NativeSession().run, version=version) for version in "aab")
    assert first == again != second


PROGRAM = """
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
import hf_contrastive, spacy

STOP = {"a", "an", "the", "so"}
model = make_pipeline(TfidfVectorizer(), RandomForestClassifier(3, random_state=0))
model.fit(["a dull film", "a fine film", "so dull", "so fine"], ["bad", "good"] * 2)

def predict(texts):
    return model.predict_proba([" ".join(word for word in text.split() if word not in STOP) for text in texts])

spacy.util.fix_random_seed(0)
nlp = spacy.blank("en")
categories = nlp.add_pipe("textcat")
categories.add_label("bad"), categories.add_label("good"), nlp.initialize()

for function in (predict, model.predict_proba, lambda texts: [doc.cats for doc in nlp.pipe(texts)]):
    print(hf_contrastive.from_function(function, model.classes_).backend.identity())
"""


def test_another_process_comes_to_the_same_identity(monkeypatch):
    processes = []
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        processes.append(subprocess.Popen([sys.executable, "-c", PROGRAM], stdout=subprocess.PIPE, text=True))
    first, second = (process.communicate()[0].splitlines() for process in processes)
    assert first == second
    assert len(set(first)) == 3


def test_a_copy_explains_the_same():
    explain = from_function(functools.partial(table, weight=1), LABELS, method="shapley")
    result = explain("a zorp")
    assert pickle.loads(pickle.dumps(explain))("a zorp") == result


def test_an_interrupted_corpus_resumes_with_its_function_only(tmp_path):
    texts, output = [f"zorp number {number}" for number in range(1500)], tmp_path / "out.jsonl"
    explain, other = (from_function(defined(SOURCES["a global"], weight), LABELS) for weight in (1.0, 2.0))
    monitor = Monitor(lambda progress: progress.done > 500 and monitor.cancel())
    with pytest.raises(Cancelled), monitor:
        explain_corpus(texts, output, explain, progress=False)
    with pytest.raises(InputError, match="changed since: model"):
        explain_corpus(texts, output, other, progress=False)
    same = from_function(defined(SOURCES["a global"], 1.0), LABELS)
    meta = explain_corpus(texts, output, same, progress=False)
    assert 0 < meta["reused"] < meta["rows"] == 1500

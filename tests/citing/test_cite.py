"""`cite` on a model whose sources are known, and its proposals on a torch model."""

import json
from functools import partial
from unittest import mock

import copying
import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hf_contrastive import Citations, InputError, Monitor, TruncationWarning, from_function, load_citations
from hf_contrastive.citing import search
from hf_contrastive.citing.claims import LONGEST, PREFILL, claims_in, words_in
from hf_contrastive.citing.words import stem
from hf_contrastive.cli import main
from hf_contrastive.lrp.trace import Trace

SUMMIT = {"title": "News", "text": "Hotels are full. The summit is in Quito in May 2031."}
OTHERS = ["Bananas grow fast.", "Glaciers move slowly.", "Bees make honey.", "Trains run late.", "Prices fell again."]
CHAIR = "Marta Ilves chairs it."
TWO_FIGURES = "The yearly summit happens in Quito, starts in May 2031, brings 870."


def cite(answer, *documents, needs=(), reference=None, **options):
    explain = copying.explainer(
        json.dumps([answer, documents, OTHERS, reference], ensure_ascii=False), answer or "", needs=needs
    )
    input_ = {"text": "Where?", "documents": [*OTHERS, *documents], "reference": reference}
    return explain.cite(input_, target=answer, **options)


def sources(claim):
    return sorted(source["text"] for source in claim["sources"])


def test_a_claim_is_sourced_partly_sourced_or_unsourced():
    found = cite("The summit is in Quito. Water boils quickly. Hotels are full in 1987.", SUMMIT)
    first, second, third = found.claims
    assert [claim["verdict"] for claim in found.claims] == ["sourced", "unsourced", "partly"]
    assert first["sources"] == [
        {"segment": 6, "offsets": [17, 52], "text": "The summit is in Quito in May 2031.", "score": pytest.approx(15.8)}
    ]
    assert first["support"] == pytest.approx(15.8 / (5 + 19))
    assert (second["sources"], second["support"], second["offsets"]) == ([], 0, [24, 44])
    assert (third["unsourced_words"], third["unsourced_offsets"]) == (["1987"], [[64, 68]])
    assert (found.unused_documents, found.own_answer, found.method) == ([0, 1, 2, 3, 4], False, "erasure")


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("The summit is in Perth in May 2031.", ["Perth"]),
        ("Perth is in the summit in May 2031.", ["Perth"]),
        ("The summit is in Quito in May 2,032.5.", ["2,032.5"]),
        ("The summit is in Quito, despite fierce local protests.", ["despite", "fierce", "local", "protests"]),
        ("The summit happens in Quito in May 2031.", []),
        ("Happens the summit in Quito in May 2,031 [2].", []),
        ("1. The summit is in Quito in the News.", []),
    ],
)
def test_names_numbers_and_additions_are_flagged_and_a_paraphrase_is_not(answer, words):
    explain = copying.explainer(answer, SUMMIT["text"], "happens")
    (claim,) = explain.cite({"text": "Where?", "documents": [SUMMIT]}, target=answer).claims
    assert (claim["unsourced_words"], claim["verdict"]) == (words, "partly" if words else "sourced")


@pytest.mark.parametrize("copies", [["Quito hosts a summit."], ["The summit is in Quito in May 2031."] * 6])
def test_a_fact_that_several_documents_hold_cites_them_all(copies):
    (claim,) = cite("The summit is in Quito.", SUMMIT, *copies).claims
    assert (claim["verdict"], sources(claim)) == ("sourced", sorted([SUMMIT["text"][17:], *copies]))


def test_a_claim_that_needs_two_cites_both():
    (claim,) = cite("Marta Ilves chairs the summit in Quito.", SUMMIT, CHAIR).claims
    assert (claim["verdict"], sources(claim)) == ("sourced", [CHAIR, SUMMIT["text"][17:]])


@pytest.mark.parametrize("holders", [["Lima has 870."], ["Lima has 870.", "870 is for Lima."]])
def test_a_passage_that_gives_a_long_claim_one_figure_is_cited(holders):
    (claim,) = cite(TWO_FIGURES, SUMMIT, *holders).claims
    assert (claim["verdict"], sources(claim)) == ("sourced", sorted([SUMMIT["text"][17:], *holders]))


def test_a_passage_that_holds_a_figure_and_does_not_raise_it_is_not_cited():
    (claim,) = cite(TWO_FIGURES, SUMMIT, "Lima has 870.", needs={"870": ["absent"]}).claims
    assert (claim["unsourced_words"], sources(claim)) == (["870"], [SUMMIT["text"][17:]])


def test_a_passage_that_helps_only_together_with_another_is_cited():
    (claim,) = cite("Lima.", "Acme is led by Ana.", "Ana was born in Lima.", needs={"lima": ["acme"]}).claims
    assert sources(claim) == ["Acme is led by Ana.", "Ana was born in Lima."]


def test_the_search_goes_on_past_its_first_candidates_while_they_hold_the_fact():
    def measure(edits):
        return [np.array([-0.1 if kept & set(range(6)) else -20.0]) for kept in edits]

    overlap = search.Overlap([np.array([False])] * 20, np.array([True]), [frozenset([x]) for x in range(20)])
    finding = search.find_sources(measure, range(20), search.CANDIDATES, overlap)
    assert sorted(finding.sources) == list(range(6))


def found_with(gains, holding, alone=None):
    """A claim of one word at -6, which each passage raises by its gain; of several, by the largest.

    The set `alone` gets the passages that were tried as the only one.
    """
    passages = range(len(gains))
    overlap = search.Overlap(
        [np.array([x in holding]) for x in passages], np.array([True]), [frozenset([x]) for x in passages]
    )

    def measure(edits):
        if alone is not None:
            alone.update(*(kept for kept in edits if len(kept) == 1))
        return [np.array([max((gains[x] for x in kept), default=0) - 6.0]) for kept in edits]

    return sorted(search.find_sources(measure, passages, search.CANDIDATES, overlap).sources)


@pytest.mark.parametrize(
    ("gains", "holding", "tried", "found"),
    [
        ([0, 0, 5, 0, 0], {2}, {0, 2}, [2]),
        ([0, 0, 5, 0, 0], (), {0, 1, 2, 3}, [2]),
        ([0, 0, 1, 0, 0], (), {0}, []),
        ([0, 0, 3, 0, 0], (), {0, 1, 2, 3}, []),
        ([5, 5, 5, 0, 5.9], {3, 4}, {0, 1, 2, 3, 4}, [4]),
        ([0, 0, 5, 0], {2}, {0, 1, 2, 3}, [2]),
    ],
)
def test_a_ranked_passage_that_holds_no_word_is_tried_only_where_it_may_be_the_source(gains, holding, tried, found):
    alone = set()
    assert (found_with(gains, holding, alone), alone) == (found, tried)


@pytest.mark.parametrize(
    ("value", "found"),
    [
        (lambda kept: -0.3 if 1 in kept else -9 if 2 in kept else -3, [1]),  # it outweighs one that misleads
        (lambda kept: -10 if not kept else -2 if len(kept) == 1 else -7 if 0 in kept else -12, []),  # any would do
    ],
)
def test_passages_without_a_word_are_all_tried_although_together_they_do_little(value, found):
    def measure(edits):
        return [np.array([value(kept)], float) for kept in edits]

    overlap = search.Overlap([np.array([False])] * 6, np.array([True]), [frozenset([x]) for x in range(6)])
    assert list(search.find_sources(measure, range(6), search.CANDIDATES, overlap).sources) == found


def test_a_passage_that_was_not_tried_alone_is_cited_if_the_source_needs_it():
    def measure(edits):
        return [np.array([-0.1 if {0, 2} <= kept else -15.0 if 0 in kept else -20.0]) for kept in edits]

    held = [np.array([x == 0]) for x in range(6)]
    overlap = search.Overlap(held, np.array([True]), [frozenset([x]) for x in range(6)])
    assert sorted(search.find_sources(measure, range(6), search.CANDIDATES, overlap).sources) == [0, 2]


def test_a_weak_source_is_not_hidden_by_its_rival_wherever_that_ranks():
    assert found_with([3.5, 0, 0, 0, 0, 3.4], holding={0, 5}) == [0, 5]
    assert found_with([3.5, 0, 0, 0, 0, 0.5], holding={0, 5}) == [0]


def test_a_passage_that_shares_no_word_must_help_strongly_and_is_no_second_source():
    assert (found_with([3.5, 0], holding=()), found_with([5, 0], holding=())) == ([], [0])
    assert found_with([5.9, 4.5, 0], holding={0}) == [0]


def test_passages_that_share_no_word_and_all_help_are_no_sources():
    assert (found_with([5, 5, 5], holding=()), found_with([5, 5, 0], holding=())) == ([], [0, 1])


@pytest.mark.parametrize(("gain", "found"), [(0.0, []), (0.5, [0])])
def test_a_shared_word_counts_only_if_it_rises(gain, found):
    def measure(edits):
        return [np.array([-2.0, -4.0]) + np.array([gain, 1.5]) * (0 in kept) for kept in edits]

    held = [np.array([True, False]), np.array([False, False])]
    overlap = search.Overlap(held, np.array([True, False]), [frozenset([0]), frozenset([1])])
    assert list(search.find_sources(measure, [0, 1], search.CANDIDATES, overlap).sources) == found


def test_a_passage_that_holds_only_the_subject_is_no_source():
    invented, changed = (cite(x, CHAIR).claims[0] for x in ("Marta Ilves died in 1546.", "Marta Ilves chairs Acme."))
    assert (invented["verdict"], invented["sources"], changed["verdict"]) == ("unsourced", [], "partly")


def test_an_answer_from_the_right_passage_is_told_that_it_lacks_the_reference():
    found = cite("The summit is in May.", SUMMIT, reference="in Quito")
    assert (found.reference["outcome"], found.reference["missing_words"]) == ("used", ["Quito"])
    assert "draws on the passage that holds the reference answer, but lacks “Quito”." in found.markdown()
    assert cite("6 hotels are full.", "Six hotels are full.", reference="Six").reference["missing_words"] == []


@pytest.mark.parametrize(("one", "other"), [("O'Brien", "O'Neill"), ("Boeing747", "Boeing737"), ("3.141", "3141")])
def test_different_names_and_numbers_have_different_stems(one, other):
    assert stem(one) != stem(other) and stem(f"{one}'s") == stem(one)


def test_a_year_that_the_model_knows_by_heart_is_not_sourced():
    explain = copying.explainer("Tesla built motors. He died in 1943.")
    by_heart = explain.backend.dialect._value
    explain.backend.dialect._value = lambda word, before: (
        -0.1 if word == "1943" and "motors" in before else by_heart(word, before)
    )
    asked = {"text": "Tesla died when?", "documents": ["Tesla built motors."]}
    first, second = (
        explain.cite(asked, target=x).claims[0] for x in ("Tesla died in 1943.", "Tesla built motors in 1943.")
    )
    assert (first["verdict"], first["sources"]) == ("unsourced", []) and first["support"] > search.SUPPORTED
    assert (second["verdict"], second["unsourced_words"]) == ("partly", ["1943"])


def test_a_name_from_another_passage_is_flagged_where_a_source_speaks_against_it():
    explain = copying.explainer(SUMMIT["text"], "Perth has beaches.")
    plain = explain.backend.dialect._value
    explain.backend.dialect._value = lambda word, before: (
        plain(word, before) - 5 * (word == "perth" and "quito" in before)
    )
    (claim,) = explain.cite(
        {"text": "Where?", "documents": [SUMMIT, "Perth has beaches."]}, target="The summit is in Perth."
    ).claims
    assert (len(claim["sources"]), claim["unsourced_words"]) == (2, ["Perth"])


def test_a_repeated_claim_keeps_its_source_and_an_invented_one_gains_none():
    found = cite("The summit is in Quito. Water boils. Quito is the summit. Water boils.", SUMMIT)
    assert [claim["verdict"] for claim in found.claims] == ["sourced", "unsourced"] * 2


@pytest.mark.parametrize(
    ("begun", "answer", "read"),
    [
        (None, " Quito", 'The answer is "Quito'),
        ("", "In Quito in May.", 'The answer is "In Quito in May'),
        (None, '"Quito"', 'The answer is "Quito'),
        (None, "The answer is Quito.", "The answer is Quito"),
        (None, "The summit is in Quito.", "The summit is in Quito"),
        (None, "Quito. In May.", "Quito"),
        (None, "Hm.</think>Quito", "Hm.</think>Quito"),
        ("It is in", " Quito", "It is in Quito"),
        ("It is in", "Quito", "It is in Quito"),
        ("It is in ", "Quito", "It is in Quito"),
        ("Answer:", "Quito", "Answer: Quito"),
        (" ", "Quito", 'The answer is "Quito'),
    ],
)
def test_only_a_short_answer_that_opens_a_turn_is_read_after_a_prefill(begun, answer, read, monkeypatch):
    template = "{% for m in messages %}{{ m.content | trim }}</s>{% endfor %}"
    explain, scored, score = (
        copying.explainer(SUMMIT["text"], PREFILL, chat_template=template),
        [],
        copying.Copying.score,
    )
    monkeypatch.setattr(copying.Copying, "score", lambda *given: scored.append(given[1]) or score(*given))
    messages = [{"role": "user", "content": "Where?"}, {"role": "assistant", "content": begun}][: 2 - (begun is None)]
    claim = explain.cite({"messages": messages, "documents": [SUMMIT]}, target=answer).claims[0]
    assert explain.backend.dialect.tokenizer.decode([*scored[1].prompt, *scored[1].tokens]).split("</s>")[-1] == read
    assert (claim["verdict"], answer[slice(*claim["offsets"])]) == ("sourced", claim["text"])


def test_a_new_turn_after_an_assistants_message_has_the_prefill_too():
    template = "{% for m in messages %}{{ m.content }}</s>{% endfor %}"
    explain = copying.explainer(SUMMIT["text"], PREFILL, chat_template=template)
    messages = [{"role": "user", "content": "Where?"}, {"role": "assistant", "content": "Hotels"}]
    chat = {"messages": messages, "documents": [SUMMIT], "chat_template_kwargs": {"add_generation_prompt": True}}
    with mock.patch.object(copying.Copying, "score", autospec=True, side_effect=copying.Copying.score) as score:
        explain.cite(chat, target="Quito")
    scored = score.call_args.args[1]
    read = explain.backend.dialect.tokenizer.decode([*scored.prompt, *scored.tokens])
    assert read.endswith('Hotels</s>The answer is "Quito')


def test_a_repeated_claim_is_tried_by_itself_after_a_space():
    explain = copying.explainer(SUMMIT["text"], chat_template="{% for m in messages %}{{ m.content }}</s>{% endfor %}")
    messages = [{"role": "user", "content": "Where?"}, {"role": "assistant", "content": "Well"}]
    with mock.patch.object(copying.Copying, "score", autospec=True, side_effect=copying.Copying.score) as score:
        explain.cite({"messages": messages, "documents": [SUMMIT]}, target="Water boils. Water boils.")
    scored = score.call_args.args[1]
    assert explain.backend.dialect.tokenizer.decode([*scored.prompt, *scored.tokens]).endswith("</s>Well Water boils")


def test_a_deleted_document_leaves_nothing_in_the_prompt():
    explain = copying.explainer(SUMMIT["text"], CHAIR)
    explain.cite({"text": "Where?", "documents": [SUMMIT, CHAIR]}, target="Quito")
    prompts = set(explain.backend.dialect.prompts)
    assert {"Where?", f"{CHAIR}\n\nWhere?", f"News\nHotels are full.\n\n{CHAIR}\n\nWhere?"} < prompts


def test_whole_documents_the_own_answer_a_number_and_a_list():
    found = cite(None, SUMMIT, unit="document")
    assert (found.answer, found.own_answer, sources(found.claims[0])) == (copying.OWN_ANSWER, True, [SUMMIT["text"]])
    with pytest.warns(TruncationWarning):
        assert cite(None, SUMMIT, max_new_tokens=2).answer_truncated
    inputs = [{"text": "When?", "target": year} for year in (2031, 1987)]
    listed = copying.explainer(SUMMIT["text"], "1987").cite(inputs, documents=[SUMMIT])
    assert [(x.answer, x.claims[0]["verdict"]) for x in listed] == [("2031", "sourced"), ("1987", "unsourced")]


@pytest.mark.parametrize(
    ("answer", "reference", "outcome"),
    [
        ("It is in Quito.", "Quito", "used"),
        ("Bees make honey.", "Quito", "ignored"),
        ("It is in Quito.", "No.", "unclear"),
        ("It is in Quito.", "?", "unclear"),
        ("It is in Quito.", "No, it is not.", "unclear"),
        ("It is in Quito.", "No, in Quito.", "used"),
        ("It is in Quito.", "Perth", "failed retrieval"),
        ("It is in Quito.", ["Perth", "the summit in Quito"], "used"),
        ("It is in Quito.", "The summit is in Quito in 1987.", "failed retrieval"),
    ],
)
def test_a_reference_tells_a_failed_retrieval_from_an_ignored_document(answer, reference, outcome):
    check = cite(answer, SUMMIT, reference=reference).reference
    assert (check["outcome"], bool(check["sources"])) == (outcome, outcome in ("used", "ignored"))


@pytest.mark.parametrize(
    ("input_", "options", "message"),
    [
        ("Where?", {}, "no documents"),
        ({"text": "Where?", "documents": []}, {}, "no documents"),
        ({"text": "Where?", "documents": OTHERS}, {"target": " "}, "empty|white space"),
        ({"text": "Where?", "documents": OTHERS, "target": ""}, {}, "The answer is empty"),
        ({"text": "Where?", "documents": OTHERS}, {"target": "..."}, "makes no claim"),
        ({"text": "Where?", "documents": OTHERS}, {"target": "It is. " * 201}, "limit is 200"),
        ({"text": "Where?", "documents": [CHAIR * 200]}, {"target": "No."}, "do not fit"),
        ({"text": "Where?", "documents": OTHERS, "foil": "Yes."}, {}, "no use for `foil`"),
        ({"text": "Where?", "documents": OTHERS}, {"check": True}, "option of cite"),
        ({"text": "Where?", "documents": OTHERS}, {"unit": "word"}, "unit of cite"),
        ({"text": "Where?", "documents": OTHERS}, {"method": "lime"}, "a method with gradients"),
    ],
)
def test_bad_input_names_its_cause(input_, options, message):
    with pytest.raises(InputError, match=message):
        copying.explainer(*OTHERS).cite(input_, **options)


def test_a_classifier_is_refused_and_a_misnamed_answer_is_told():
    for explain in (tiny.explainer(), from_function(lambda texts: [[0.5, 0.5]] * len(texts), ["a", "b"])):
        with pytest.raises(InputError, match="cite needs a language model"):
            explain.cite({"text": "Where?", "documents": OTHERS}, target="No.")
    with pytest.warns(UserWarning, match="'response' is not read"):
        copying.explainer().cite({"text": "Where?", "documents": OTHERS, "response": "No."})


@pytest.mark.parametrize(("family", "kind"), [("llama", "causal"), ("t5", "seq2seq")])
def test_one_backward_pass_a_claim_proposes_what_lrp_ranks_first(family, kind, monkeypatch):
    documents = ["A dog runs.", "A dull film.", "An animal sleeps.", "She works.", "Wow!", "Not awful.", "A ward."]
    explain, asked, answer = tiny.explainer(family, kind), {"text": "para", "documents": documents}, "A dog. A nurse."
    rankings, traces, find, gradients = [], [], search.find_sources, Trace.gradients
    explain(["A dog", "A"], target=answer, answer="whole", views=["target"])  # the first call also tries out padding
    monkeypatch.setattr(search, "find_sources", lambda *given: rankings.append(given[1]) or find(*given))
    monkeypatch.setattr(Trace, "gradients", lambda trace, *a, **k: traces.append(trace) or gradients(trace, *a, **k))
    with Monitor() as monitor:
        explain.cite(asked, target=answer)
    assert (len(traces), len(set(traces)), monitor.progress.done) == (2, 1, 1)
    for ranking, focus in zip(rankings, ["A dog.", "A nurse."], strict=True):
        scores = explain(asked, target=answer, focus=focus, unit="sentence").scores["target"][1:]
        assert ranking == sorted(range(7), key=lambda index: -scores[index])


def tried_all(tried_alone, measure, ranking, batch, overlap):
    """A random model need not rank first the passage that holds the word."""
    return tried_alone(measure, ranking, len(ranking), overlap)


def test_a_chat_and_a_torch_models_support_is_what_deleting_the_source_gives(monkeypatch):
    monkeypatch.setattr(search, "_is_strong", lambda *_: False)
    monkeypatch.setattr(search, "SUPPORTED", 0)  # so that the best passage is named, however little it does
    monkeypatch.setattr(search, "SHARED_RISE", 0)
    explain = tiny.explainer("llama", "causal")
    explain.tokenizer.chat_template = "{% for m in messages %}{{ m.role }}:{{ m.content }}</s>{% endfor %}"
    chat = {"messages": [{"role": "system", "content": "Wow"}, {"role": "user", "content": "She works?"}]}
    monkeypatch.setattr(search, "_tried_alone", partial(tried_all, search._tried_alone))
    documents = ["A dog runs.", "A dull film.", "An animal sleeps.", "She works.", "Not awful."]
    rises = []
    for target in (" runs", " film", " animal", " dull", " awful"):
        found = explain.cite(chat | {"documents": documents}, target=target)
        (claim,) = found.claims
        (source,) = claim["sources"]
        kept = [document for document in documents if document != source["text"]]
        read = {"target": PREFILL + target.strip(), "focus": target.strip()}
        after, before = (explain(chat, documents=x, **read).log_probabilities["target"] for x in (documents, kept))
        rises.append(max(after - before, 0))
        assert (source["score"], claim["support"]) == pytest.approx((rises[-1], rises[-1] / (5 - before)), abs=1e-4)
    assert max(rises) > 0.1
    assert (found.text, found.messages) == ("She works?", chat["messages"])


@pytest.mark.parametrize(
    ("answer", "claims"),
    [
        ("# Facts\nHere is why:\n1. It rains.\n- It snows.\n\n---\nAny questions?", ["It rains.", "It snows."]),
        ("<think>Let me see. Hm.</think>\nIt rains.", ["It rains."]),
        ("Founded in 1890, it sells:\n- tea", ["Founded in 1890, it sells:", "tea"]),
        ("| Team | Won |\n|---|---|\n| Oslo | 3 |", ["| Oslo | 3 |"]),
        ("Which one?", ["Which one?"]),
        (
            "a " * 20 + "b, " + "c " * 9 + "d; " + "e " * 19 + "f.",
            ["a " * 20 + "b, " + "c " * 9 + "d;", "e " * 19 + "f."],
        ),
    ],
)
def test_what_a_claim_is(answer, claims):
    assert [answer[start:end] for start, end in claims_in(answer, None)] == claims


@given(st.lists(st.sampled_from([*"ab1 ,;.\n-#:?[]—，字é", "ab " * LONGEST, "[1]", "1. "]), max_size=40).map("".join))  # noqa: RUF001
def test_claims_are_in_order_and_have_words(answer):
    bounds = [end for claim in claims_in(answer, None) for end in claim]
    assert bounds == sorted(bounds) and all(words_in(answer, claim) for claim in claims_in(answer, None))


def test_markdown_has_marks_and_passages_and_users_text_stays_text():
    hostile = "<img src=x> ![a](http://x) *Quito* `b` summit."
    lines = cite("The summit is in Quito in 1987. Water boils.", SUMMIT).markdown().split("\n\n")
    assert lines[:2] == [
        "The summit is in Quito in 1987. [1] [no source for “1987”] Water boils. [no source]",
        "[1] document 5: News: “The summit is in Quito in May 2031.”",
    ]
    assert "not make the claim true" in lines[2] and "another model" in lines[2]
    tokens = MarkdownIt().parse(cite(f"{hostile}\n(http://x)", {"title": "<b>", "text": hostile}).markdown())
    kinds = {child.type for token in tokens[:-3] for child in token.children or [token]}
    assert kinds == {"paragraph_open", "paragraph_close", "text", "softbreak"}


def test_it_is_saved_and_loaded(tmp_path):
    found = cite("The summit is in Quito in 1987.", SUMMIT, reference="Quito")
    for name in ("a.json", "a.md", "a.html"):
        found.save(tmp_path / name)
    (loaded,) = load_citations(tmp_path / "a.json")
    assert isinstance(loaded, Citations) and loaded == found
    assert (tmp_path / "a.md").read_text(encoding="utf-8") == loaded.markdown()
    assert "-passage-1" in loaded._repr_html_()
    with pytest.raises(InputError, match=r"must end in one of \.html"):
        found.save(tmp_path / "a.png")


def test_on_the_page_a_claim_leads_to_its_passage_and_back(tmp_path, open_page):
    hostile = "<script>alert(1)</script> Marta Ilves chairs it."
    cite("Water boils. Marta Ilves chairs the summit in Quito.", SUMMIT, hostile).save(tmp_path / "a.html")
    page = open_page(tmp_path / "a.html", viewport={"width": 390, "height": 700})
    assert page.inner_text(".cited") == "Water boils.[no\xa0source] Marta Ilves chairs the summit in Quito.[1][2]"
    page.get_by_role("link", name="passage 1").press("Enter")
    assert page.inner_text(":target") == f"[1] {hostile}"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.inner_text(":target") == "Marta Ilves chairs the summit in Quito."
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_command_for_one_question(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.explainer("llama", "causal").save_pretrained("model")
    (tmp_path / "a.txt").write_text("A dog runs. A dull film.")
    command = ["cite", "She works?", "--model", "model", "--target", "A dog.\x1b[2J", "--documents", "a.txt"]
    assert main([*command, "--output", "a.json", "--unit", "document", "--reference", "dog"]) == 0
    said = capsys.readouterr().out
    assert "2 claims" in said and "\x1b[2J" not in said
    (found,) = load_citations("a.json")
    assert (found.unit, found.documents, found.reference["text"]) == ("document", ["A dog runs. A dull film."], "dog")
    for flags, message in [
        ([*command, "--output", "a.json"], "exists"),
        ([*command, "--target-column", "a"], "goes with --input"),
        (command[:-2], "no documents"),
        (command[:2], "needs a language model"),
    ]:
        assert main(flags) == 2
        assert message in capsys.readouterr().err

"""`components` against real changes that plain hooks make on the user's own model."""

import gc
import json
import tracemalloc
from functools import partial

import invariants
import kinds
import nudging
import numpy as np
import peft
import pytest
import tiny
import torch
from invariants import CONTRAST, assert_close
from scipy import stats

import hf_contrastive
from benchmarks.patching import real_effects
from hf_contrastive import InputError, MisleadingWarning, TruncationWarning, UnsupportedModelError
from hf_contrastive.anatomy.sites import Site
from hf_contrastive.options import COMPONENT_METHODS

pytestmark = pytest.mark.filterwarnings("ignore::hf_contrastive.MisleadingWarning")

TEXT, BASELINE = "She works as a nurse on a ward", "She works as a surgeon on a ward"
LLAMA = r"\.layers\.\d+$", r"\.o_proj$", r"\.mlp$"
MODELS = {
    ("gpt2", "causal"): (r"\.h\.\d+$", r"attn\.c_proj$", r"\.mlp$"),
    ("llama", "causal"): LLAMA,  # with grouped queries
    ("qwen2_moe", "causal"): LLAMA,
    ("gpt_neox", "causal"): (r"\.layers\.\d+$", r"attention\.dense$", r"\.mlp$"),  # with the MLP beside attention
    ("falcon", "causal"): (r"\.h\.\d+$", r"attention\.dense$", r"\.mlp$"),  # which adds the two in place
    ("opt", "causal"): (r"\.layers\.\d+$", r"\.out_proj$", r"\.fc2$"),
    ("gemma2", "causal"): (*LLAMA[:2], r"\.post_feedforward_layernorm$"),
    ("bert", "classifier"): (r"\.layer\.\d+$", r"attention\.output\.dense$", r"\d\.output\.dense$"),
    ("t5", "seq2seq"): (r"\.block\.\d+$", r"Attention\.o$", r"\.DenseReluDense$"),
}


def plain_gap(explain, kind, of_baseline=False, text=TEXT):
    logits = tiny.plain_logits(explain, BASELINE if of_baseline else text)
    return logits[CONTRAST[kind]["target"]] - logits[CONTRAST[kind]["foil"]]


def measured(found, kind):
    return [x["measured"] for x in sorted(found.top, key=lambda x: (x["layer"], x["index"] or 0)) if x["kind"] == kind]


@pytest.fixture(scope="module")
def llama():
    return tiny.explainer("llama", "causal", **CONTRAST["causal"])


@pytest.mark.parametrize("baseline", [BASELINE, None])
@pytest.mark.parametrize(("family", "kind"), MODELS)
def test_each_head_and_mlp_measures_what_plain_hooks_do(family, kind, baseline):
    explain = tiny.explainer(family, kind)
    before = invariants.snapshot(explain.model)
    found = explain.components(TEXT, baseline=baseline, top=24, **CONTRAST[kind])
    assert invariants.snapshot(explain.model) == before
    heads, mlps = real_effects(explain.model, MODELS[family, kind], partial(plain_gap, explain, kind), bool(baseline))
    assert_close(measured(found, "head"), heads, 1e-3)
    assert_close(measured(found, "mlp"), mlps, 1e-3)
    assert found.gap == pytest.approx(plain_gap(explain, kind).item(), abs=1e-4)
    assert found.baseline_gap == (baseline and pytest.approx(plain_gap(explain, kind, True).item(), abs=1e-4))


def test_plain_scores_are_the_gradient_times_the_difference_from_the_baseline(llama):
    found = llama.components(TEXT, baseline=BASELINE, method="gradient_x_input", top=96)
    layers, passes = llama.model.model.layers, []
    modules = [x for layer in layers for x in (layer, layer.self_attn.o_proj, layer.mlp.down_proj)]
    for text in (BASELINE, TEXT):
        inputs = []
        hooks = [x.register_forward_pre_hook(lambda _, args, to=inputs: to.append(args[0])) for x in modules]
        logits = llama.model(**llama.tokenizer(text, return_tensors="pt").to(llama.model.device)).logits[0, -1]
        passes.append(inputs)
        for hook in hooks:
            hook.remove()
    gradients = torch.autograd.grad(logits[70] - logits[80], passes[1])
    products = [((x - y) * g)[0] for y, x, g in zip(*passes, gradients, strict=True)]
    assert_close(found.residual, [x.sum(1).tolist() for x in products[0::3]])
    assert_close(found.heads, [x.view(len(x), 4, -1).sum((0, 2)).tolist() for x in products[1::3]])
    assert_close(found.mlps, [x.sum().item() for x in products[2::3]])
    expected = [products[2 + 3 * x["layer"]][:, x["index"]].sum().item() for x in found.neurons]
    assert_close([x["score"] for x in found.neurons], expected)
    assert len(expected) == 96


def test_a_neuron_measures_what_zeroing_its_weights_does():
    explain = tiny.explainer("llama", "causal")
    (neuron,) = explain.components(TEXT, follow="neuron 1.7", **CONTRAST["causal"]).followed
    before = plain_gap(explain, "causal")
    explain.model.model.layers[1].mlp.down_proj.weight.data[:, 7] = 0
    assert neuron["measured"] == pytest.approx((before - plain_gap(explain, "causal")).item(), abs=1e-5)
    assert abs(neuron["measured"]) > 1e-3


def test_the_check_of_the_families_fails_on_scores_of_the_wrong_heads(monkeypatch):
    assert nudging.outcome(tiny.explainer("llama", "causal"), "causal") == "heads"
    arranged = Site.arranged
    monkeypatch.setattr(Site, "arranged", lambda *arguments: arranged(*arguments).flip(2))
    assert nudging.outcome(tiny.explainer("llama", "causal"), "causal") == "wrong"


@pytest.mark.parametrize("method", COMPONENT_METHODS)
@pytest.mark.parametrize(("family", "kind"), [("bert", "classifier"), ("llama", "causal")])
def test_written_out_attention_equals_fused_attention(family, kind, method):
    found = []
    for implementation in ("eager", "sdpa"):
        built = tiny.model(family, kind)
        built.set_attn_implementation(implementation)
        explain = tiny.explainer(family, kind, built=built)
        found.append(explain.components(TEXT, method=method, sample=0, follow=["0.1", "1.3"], **CONTRAST[kind]))
    assert_close(*(x.heads for x in found))
    for one, other in zip(*(x.followed for x in found), strict=True):
        assert_close(one["attention"]["weights"], other["attention"]["weights"])
        assert_close(*(x["explanation"].scores["contrastive"] for x in (one, other)))


def test_relp_differs_from_each_other_method(llama):
    scores = {x: llama.components(TEXT, method=x, sample=0, follow=[]).heads[0] for x in COMPONENT_METHODS}
    assert all(not np.allclose(scores["relp"], x, atol=1e-3) for name, x in scores.items() if name != "relp")


def test_means_and_intervals_are_those_of_single_prompts_lined_up_at_their_end(llama):
    inputs = [{"text": text, "target": 70 + number, "foil": 80} for number, text in enumerate(invariants.TEXTS)]
    found, singles = llama.components(iter(inputs), top=8), [llama.components(x, top=8) for x in inputs]
    heads = np.array([x.heads for x in singles])
    assert_close(found.heads, heads.mean(0))
    assert_close(found.intervals["heads"], np.stack(stats.ttest_1samp(heads, 0).confidence_interval(), -1))
    assert_close(measured(found, "head"), np.mean([measured(x, "head") for x in singles], 0))
    assert_close([x[-1] for x in found.residual], np.mean([[x[-1] for x in one.residual] for one in singles], 0))
    assert_close([x[0] for x in found.residual], [x[0] for x in singles[1].residual])  # only the longest reaches there
    assert (found.aligned_at, found.has_one_contrast, found.intervals["residual"][0][0]) == ("end", False, None)
    assert found.tokens == [None] * len(singles[1].tokens)
    assert (singles[0].aligned_at, "".join(singles[0].tokens), singles[0].top[0]["interval"]) == (
        None,
        invariants.TEXTS[0],
        None,
    )


def test_only_a_sample_is_measured_and_its_estimate_is_for_that_sample(llama):
    texts = [f"A dog runs {'a ' * count}film" for count in range(6)]
    found, singles = llama.components(texts, sample=1, seed=3), [llama.components(x, top=8) for x in texts]
    head = next(x for x in found.top if x["kind"] == "head")
    pairs = [(x["score"], x["measured"]) for one in singles for x in one.top if x["name"] == head["name"]]
    assert found.measured_prompts == 1
    assert pytest.approx((head["estimate"], head["measured"]), abs=1e-4) in pairs
    unmeasured = llama.components(texts, sample=0)
    assert ({x["measured"] for x in unmeasured.top}, unmeasured.together) == ({None}, [])


def test_a_planted_head_is_confirmed_beside_chance():
    built = tiny.model("gpt2", "causal")
    for number, block in enumerate(built.transformer.h):
        block.mlp.c_proj.weight.data *= 0.01
        block.attn.c_proj.weight.data[: 24 if number else 32] *= 0.01
    found = tiny.explainer("gpt2", "causal", built=built).components(
        TEXT, baseline=BASELINE, top=1, **CONTRAST["causal"]
    )
    heads = found.together[0]
    assert (heads["components"], heads["verdict"], found.top[0]["name"]) == (["head 1.3"], "confirmed", "head 1.3")
    assert heads["share"] == pytest.approx(1, abs=0.1)
    assert max(map(abs, heads["chance"])) < 0.1 * abs(heads["measured"])
    assert {x["verdict"] for x in found.together[1:]} <= {"unconfirmed"}
    assert {x["name"] for x in found.top}.isdisjoint(x["name"] for x in found.chance)
    assert len(found.chance) == len(found.top)


def test_a_baseline_that_changes_nothing_leaves_nothing_to_explain(llama):
    with pytest.warns(MisleadingWarning, match="nothing to explain"):
        found = llama.components(TEXT, baseline=TEXT)
    assert np.abs(found.heads).max() < 1e-5
    assert all(x["verdict"] == "unconfirmed" and x["share"] is None for x in found.together)
    assert "disagreement" not in [x["kind"] for x in found.cautions]


def test_prompts_that_lean_both_ways_have_no_gap(llama):
    with pytest.warns(MisleadingWarning, match="does not steadily prefer"):
        llama.components([{"text": TEXT, "target": a, "foil": b} for a, b in [(70, 80), (80, 70), (70, 80)]])


def test_it_warns_where_estimate_and_measurement_disagree(llama):
    with pytest.warns(MisleadingWarning, match="off by over a factor of two"):
        found = llama.components(TEXT, method="lrp", top=8)
    far = [x for x in found.top if x["estimate"] / x["measured"] < 0.4 and abs(x["measured"]) > 0.1 * abs(found.gap)]
    near = [x for x in found.top if 0.6 < x["estimate"] / x["measured"] < 1.6]
    assert ({x["agrees"] for x in far}, {x["agrees"] for x in near}) == ({False}, {True})


@pytest.mark.parametrize("name", ["head 1.2", "mlp 0", "neuron 1.5"])
def test_what_flows_through_a_component_adds_up_to_its_score(name):
    explain = tiny.explainer("llama", "causal", built=tiny.without_biases(tiny.model("llama", "causal")))
    found = explain.components(TEXT, method="lrp", follow=[name], **CONTRAST["causal"])
    flow = found.through(name)
    assert flow.words == TEXT.split()
    assert_close([sum(flow.scores["contrastive"])], [found.followed[0]["score"]], 1e-3)
    with pytest.raises(InputError, match=r"follow=\['head 0.0'\]"):
        found.through("head 0.0")


@pytest.mark.parametrize(("family", "kind"), [("llama", "causal"), ("mistral", "causal"), ("bert", "classifier")])
def test_where_a_head_attends_is_what_transformers_gives(family, kind):
    explain = tiny.explainer(family, kind)
    attention = explain.components(TEXT, follow="1.2", sample=0).followed[0]["attention"]
    explain.model.set_attn_implementation("eager")
    inputs = explain.tokenizer(TEXT, return_tensors="pt").to(explain.model.device)
    expected = explain.model(**inputs, output_attentions=True).attentions[1][0, 2, attention["position"]]
    assert_close(attention["weights"], expected.detach())
    assert attention["query"] == attention["tokens"][attention["position"]]


def test_a_decoder_has_its_own_tokens_and_its_later_heads_attend_to_the_input():
    found = tiny.explainer("t5", "seq2seq").components(TEXT, follow=["3.0", "3.4"], **CONTRAST["seq2seq"])
    assert [len(x) for x in found.heads] == [4, 4, 8, 8]
    assert [len(x) for x in found.residual] == [len(found.tokens)] * 2 + [1, 1]
    assert [x["attention"]["tokens"] for x in found.followed] == [found.decoder_tokens, found.tokens]


def test_mamba_has_mixers_in_place_of_heads():
    explain = tiny.explainer("mamba", "causal")
    found = explain.components(TEXT, baseline=BASELINE, top=2, **CONTRAST["causal"])
    patterns = r"\.layers\.\d+$", "none", r"\.mixer$"
    assert (found.heads, found.mlps, found.neurons) == ([[], []], [None, None], [])
    assert_close(
        measured(found, "mixer"), real_effects(explain.model, patterns, partial(plain_gap, explain, "causal"), True)[1]
    )


@pytest.mark.parametrize("kind", ["tokens", "masked", "spans"])
def test_other_heads_that_read_one_row(kind):
    explain, given = kinds.explainer(kind), kinds.given(kind, kinds.TEXTS[1])
    key = "context" if kind == "spans" else "text"
    found = explain.components(given, baseline={key: given[key].replace("nurse", "surgeon")})
    target, foil = kinds.plain_sides(kind, explain, given)
    assert found.gap == pytest.approx(target - foil, abs=1e-4)
    assert found.baseline_gap != pytest.approx(found.gap, abs=1e-4)


def test_labels_that_begin_alike_are_compared_after_that_beginning_for_the_baseline_too(llama):
    found = llama.components(TEXT, baseline=BASELINE, target=" a.", foil=" a,")
    written_out = llama.components(f"{TEXT} a", baseline=f"{BASELINE} a", target=".", foil=",")
    assert_close(found.heads, written_out.heads)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (TEXT, {"baseline": TEXT.replace("nurse", "dull dog")}, r"8 tokens and its baseline 9.*token 4, \[' nurse'\]"),
        ([TEXT, TEXT], {"baseline": [BASELINE, "A dog"]}, "Input 1: The prompt has 8 tokens"),
        ([TEXT, TEXT], {"baseline": [BASELINE]}, "1 baselines and more prompts"),
        (
            [TEXT, {"text": TEXT, "baseline": BASELINE}],
            {},
            "Input 1: This prompt has a baseline, and the first has none",
        ),
        ({"text": TEXT, "baseline": BASELINE}, {"baseline": BASELINE}, "Leave one of them out"),
        (TEXT, {"baseline": ""}, "The baseline cannot be used"),
        ([], {}, "no prompts"),
        ([TEXT, ""], {}, "Input 1: "),
        (TEXT, {"method": "erasure"}, "no method of components 'erasure'"),
        (TEXT, {"unit": "sentence"}, "no option of components 'unit'"),
        (TEXT, {"follow": 1.1}, "names no component"),
        (TEXT, {"follow": "head 2.0"}, "layers are 0 to 1"),
        (TEXT, {"follow": "1.4"}, "has heads 0 to 3"),
        (TEXT, {"follow": "mixer 1"}, "has no mixer"),
        (TEXT, {"top": 0}, "top must be"),
        ({"text": TEXT, "documents": ["A dog runs."]}, {}, "one reading of one prompt"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_leaves_the_model_as_it_came(llama, inputs, options, message):
    before = invariants.snapshot(llama.model)
    with pytest.raises(InputError, match=message):
        llama.components(inputs, **options)
    assert invariants.snapshot(llama.model) == before


def test_an_error_inside_the_model_leaves_nothing_behind(llama):
    expected, calls = llama.components(TEXT), []

    def fail_later(*_):
        calls.append(1)
        if len(calls) == 3:
            raise KeyError("inside")

    before = invariants.snapshot(llama.model)
    with llama.model.model.layers[1].register_forward_hook(fail_later), pytest.raises(KeyError):
        llama.components(TEXT)
    assert invariants.snapshot(llama.model) == before
    assert llama.components(TEXT) == expected


def test_a_model_without_lrp_rules_gets_plain_gradients_to_its_words_too():
    explain = tiny.explainer("rwkv", "causal")
    with pytest.raises(hf_contrastive.MissingRuleError, match="gradient_x_input"):
        explain.components(TEXT)
    with pytest.warns(MisleadingWarning, match="say little about the residual stream"):
        found = explain.components(TEXT, method="gradient_x_input")
    assert found.followed[0]["explanation"].method.startswith("gradient_x_input, through mixer")


def test_it_warns_where_the_residual_stream_does_not_add_up_to_the_measured_difference(llama):
    verdicts = set()
    for method in COMPONENT_METHODS:
        found = llama.components(TEXT, baseline=BASELINE, method=method, sample=0, follow=[])
        shares = np.sum(found.residual, 1) / (found.gap - found.baseline_gap)
        assert found.residual_adds_up == [0.5 <= share <= 2 for share in shares]
        assert ("stream" in [x["kind"] for x in found.cautions]) == (False in found.residual_adds_up)
        verdicts.update(found.residual_adds_up)
    assert verdicts == {True, False}
    bypassed = tiny.explainer("gemma4_text", "causal").components(TEXT, baseline=BASELINE, sample=0, follow=[])
    assert bypassed.residual_adds_up == [None, None]


def test_neurons_under_an_adapter_are_those_of_the_merged_model():
    config = peft.LoraConfig(target_modules=["down_proj"], init_lora_weights=False, r=4, lora_alpha=16)
    adapted = peft.get_peft_model(tiny.model("llama", "causal"), config)
    found = tiny.explainer("llama", "causal", built=adapted).components(TEXT, **CONTRAST["causal"])
    merged = tiny.explainer("llama", "causal", built=adapted.merge_and_unload()).components(TEXT, **CONTRAST["causal"])
    assert [x["name"] for x in found.neurons] == [x["name"] for x in merged.neurons]
    assert_close(measured(found, "neuron"), measured(merged, "neuron"), 1e-3)


def test_a_baseline_must_have_its_mask_and_its_passage_in_the_same_place():
    with pytest.raises(InputError, match="stands at another token"):
        kinds.explainer("masked").components("She works as a<mask> on", baseline="She works as<mask> a on")
    with pytest.raises(InputError, match="stands at another token"):
        kinds.explainer("spans").components(
            {"question": "a a", "context": "a a a a a"}, baseline={"question": "a a a a a", "context": "a a"}
        )


def test_half_precision_that_swallows_the_gap_is_told_of():
    built = tiny.model("gpt2", "causal")
    built.lm_head.bias = torch.nn.Parameter(torch.full([tiny.VOCABULARY], -100.0))
    for dtype, is_told in ((torch.float32, False), (torch.bfloat16, True)):
        found = tiny.explainer("gpt2", "causal", built=built.to(dtype)).components(TEXT, sample=0, follow=[])
        assert ("precision" in [x["kind"] for x in found.cautions]) == is_told


def test_nothing_is_confirmed_without_a_control_or_on_too_small_a_sample(llama):
    assert {x["reason"] for x in llama.components(TEXT, top=96).together} <= {"no others", "small"}
    alone, sampled = (llama.components([TEXT] * count, sample=1).together for count in (1, 2))
    assert "confirmed" in [x["verdict"] for x in alone]
    assert [x["reason"] for x in sampled] == [x["reason"] or "sample" for x in alone]


def test_a_key_that_others_use_for_the_baseline_is_told_of(llama):
    with pytest.warns(UserWarning, match="'corrupted' is not read"):
        llama.components({"text": TEXT, "corrupted": BASELINE}, sample=0)


def test_a_text_as_the_baseline_of_a_chat_replaces_the_last_question():
    explain = tiny.explainer("llama", "causal", **CONTRAST["causal"])
    explain.tokenizer.chat_template = "{% for x in messages %}{{ x.role }}: {{ x.content }}\n{% endfor %}A"
    chats = [[{"role": "system", "content": "Wow"}, {"role": "user", "content": text}] for text in (TEXT, BASELINE)]
    assert explain.components(chats[0], baseline=BASELINE) == explain.components(chats[0], baseline=chats[1])


def test_what_has_no_gradients_or_no_plain_heads_is_refused():
    with pytest.raises(UnsupportedModelError, match="gives only its outputs"):
        hf_contrastive.from_function(lambda texts: [[0.5, 0.5]] * len(texts), labels=["a", "b"]).components(TEXT)
    with pytest.raises(UnsupportedModelError, match="also reads other tokens in another way"):
        tiny.explainer("convbert").components(TEXT)
    with pytest.raises(InputError, match="one reading of one prompt"):
        kinds.explainer("choices").components(kinds.given("choices", TEXT))


def test_a_cut_prompt_is_told_of(llama):
    with pytest.warns(TruncationWarning, match="1 of 2 prompts"):
        llama.components([TEXT, "A dog"], max_length=4)


def test_all_scores_cost_two_passes_a_prompt_and_no_memory_that_grows(llama, monkeypatch):
    monkeypatch.setattr("hf_contrastive.explainer.components.WINDOW", 16)

    def held_after(count):
        sizes = []

        def prompts():
            yield from [TEXT] * count
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])

        tracemalloc.start()
        with hf_contrastive.Monitor() as monitor:
            llama.components(prompts(), baseline=BASELINE, sample=0, follow=[])
        tracemalloc.stop()
        assert monitor.progress.evaluations == 2 * count
        return sizes[0]

    held_after(1)
    assert held_after(16 * 6) < 1.2 * held_after(16 * 2)


def test_a_stored_result_is_plain_json_and_opens_whole(llama, tmp_path):
    found = llama.components(invariants.TEXTS)
    found.save(tmp_path / "found.json")
    loaded = hf_contrastive.load_components(tmp_path / "found.json")
    assert loaded == found == json.loads(json.dumps(found, allow_nan=False))
    assert loaded.to_html() == found.to_html()
    llama(TEXT).save(tmp_path / "words.json")
    with pytest.raises(InputError, match="file of components"):
        hf_contrastive.load_components(tmp_path / "words.json")

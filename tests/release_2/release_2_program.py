"""A program written against release 2, with a head, a method and a rule of its own. It is never edited."""

import torch
import transformers

import hf_contrastive
from hf_contrastive.heads.base import Head
from hf_contrastive.heads.questions import Contrast, Question
from hf_contrastive.lrp.differentiable import relevance
from hf_contrastive.lrp.graph import held
from hf_contrastive.options import Options
from hf_contrastive.probes.probe import Scores
from hf_contrastive.text.labels import Labels


class Wave(torch.nn.Module):
    def forward(self, x):
        return x * torch.cos(x)


def wave_rule(method, operation, x):
    return x * torch.cos(held(x))


def drop_one(probe):
    whole = probe.values(torch.ones(1, probe.units))
    return whole - (yield 1 - torch.eye(probe.units))


def noisy_lrp(probe):
    scores = probe.gradients(lambda embeddings, gradients: (embeddings * gradients).sum(-1), rules="lrp")
    noise = torch.rand(len(scores), len(probe.views), generator=probe.generator())
    return Scores(tokens=scores + noise / probe.options.steps)


class Halves(Head):
    """Why is the first half of a bare encoder's features larger than the second, summed over all tokens?"""

    @classmethod
    def accepts(cls, model):
        return isinstance(model, transformers.BertModel)

    def question(self, example, given, options):
        row = self.row(self.encode(example, example.prompt(options.template)))
        return Question(example, (row,), Labels(None, None, None, {}))

    def choose(self, question, outputs):
        return Contrast("first", ((0,), (1,)), ("first", "second"))

    def output(self, batch):
        return (batch.call().last_hidden_state * batch.inputs["attention_mask"][..., None]).sum(1)

    def sides(self, asked, output):
        return output[[first for _, _, first in asked]].unflatten(1, (2, -1)).sum(-1)

    def details(self, question):
        return {"words_read": len(question.example.units)}


def register():
    hf_contrastive.register_head(Halves)
    hf_contrastive.register_method("drop_one", drop_one)
    hf_contrastive.register_method("noisy_lrp", noisy_lrp)
    hf_contrastive.register_rule(Wave, wave_rule)


def run(texts):
    """Its results as plain data. The folder `classifier` holds a BERT."""
    register()
    encoder = transformers.BertModel.from_pretrained("classifier")
    encoder.encoder.layer[0].intermediate.intermediate_act_fn = Wave()
    explain = transformers.pipeline("contrastive-attribution", model=encoder, tokenizer="classifier")
    results = {method: explain(texts, method=method) for method in ("lrp", "drop_one", "noisy_lrp")}
    results["faithfulness"] = hf_contrastive.faithfulness(explain, results["lrp"])
    results["top"] = results["lrp"][0].top(2, view="target")

    classify = transformers.pipeline("contrastive-attribution", model="classifier")
    options = classify.options(unit="sentence")
    assert isinstance(options, Options)
    job = classify.preprocess(texts[0], options)
    results["by_steps"] = classify.explain_jobs([job])
    scores = relevance(classify.model, lambda batch: batch.logits(), job.question.rows, lambda logits: logits[:, 0])
    scores.square().sum().backward()
    results["relevance"] = scores.tolist()
    results["its_gradient"] = classify.model.classifier.weight.grad.tolist()
    return results

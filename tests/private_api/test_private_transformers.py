"""The private names of transformers, Accelerate, PEFT and `kernels` still mean what we take them to mean."""

import inspect
import random

import accelerate
import peft
import pytest
import tiny
import torch
import transformers
from accelerate.hooks import ModelHook, add_hook_to_module
from transformers.pipelines.base import PipelineRegistry

from hf_contrastive.private_api import kernels as private_kernels
from hf_contrastive.private_api import peft as private_peft
from hf_contrastive.private_api import transformers as private
from hf_contrastive.private_api.accelerate import FULL_PRECISION_FORWARD, HOOKED_FORWARD


def test_a_config_chooses_the_attention_and_the_experts_of_a_built_model():
    model, ids = tiny.model("mixtral", "causal"), torch.tensor([[5, 6, 7]])
    expected = model(ids).logits
    for choice in ("_attn_implementation", "_experts_implementation"):
        setattr(model.config, choice, "no_such_kernel")
        with pytest.raises(KeyError, match="no_such_kernel"):
            model(ids)
        private.use_plain_kernels(model.config)
        torch.testing.assert_close(model(ids).logits, expected, atol=1e-4, rtol=1e-4)


def test_sdpa_counts_as_a_plain_kernel():
    model = tiny.model()
    model.set_attn_implementation("sdpa")
    private.use_plain_kernels(model.config)
    assert model.config._attn_implementation == "sdpa"


def test_an_auto_class_tells_which_model_it_would_build():
    auto_class = transformers.AutoModelForSequenceClassification
    assert private.model_class_for(auto_class, transformers.BertConfig()) is transformers.BertForSequenceClassification
    assert private.model_class_for(auto_class, transformers.ViTConfig()) is None
    assert private.model_class_for(transformers.AutoModel, transformers.FunnelConfig()) is transformers.FunnelModel


def test_the_batch_size_follows_the_number_of_gpus(tmp_path):
    arguments = transformers.TrainingArguments(tmp_path, per_device_train_batch_size=4, use_cpu=True)
    arguments._n_gpu = 2
    assert arguments.train_batch_size == 8
    private.use_one_gpu(arguments)
    assert (arguments.n_gpu, arguments.train_batch_size) == (1, 4)


def trained(trainer_class, folder, epochs, resume=None):
    arguments = transformers.TrainingArguments(
        folder,
        num_train_epochs=epochs,
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=True,
        use_cpu=True,
        disable_tqdm=True,
        report_to="none",
    )
    rows = [{"input_ids": [5, 6, 7], "label": 0}]
    trainer = trainer_class(tiny.model(), arguments, train_dataset=rows, eval_dataset=rows)
    trainer.train(resume_from_checkpoint=resume)
    return trainer


def test_the_trainer_restores_the_random_state_of_a_checkpoint(tmp_path):
    load = private.rng_state_loader(trained(transformers.Trainer, tmp_path, epochs=1))
    draws = []
    for _ in range(2):
        load(str(tmp_path / "checkpoint-1"))
        draws.append((torch.rand(1, device="cpu").item(), random.random()))
    assert draws[0] == draws[1]


def test_the_trainer_calls_each_private_method_that_we_override(tmp_path):
    called = set()

    def spy(name):
        def method(self, *args, **kwargs):
            called.add(name)
            return getattr(transformers.Trainer, name)(self, *args, **kwargs)

        return method

    spying = type("Spying", (transformers.Trainer,), {name: spy(name) for name in private.TRAINER_OVERRIDES})
    trained(transformers.Trainer, tmp_path, epochs=1)
    trained(spying, tmp_path, epochs=2, resume=True)
    assert called == set(private.TRAINER_OVERRIDES)


@pytest.mark.parametrize(("name", "parameters"), private.TRAINER_OVERRIDES.items())
def test_the_trainers_private_methods_take_the_same_arguments(name, parameters):
    assert tuple(inspect.signature(getattr(transformers.Trainer, name)).parameters) == ("self", *parameters)


def test_a_pipeline_class_says_which_parts_are_loaded_for_it():
    class Custom(transformers.Pipeline):
        pass

    private.load_only_a_tokenizer(Custom)
    switches = {name for name in vars(transformers.Pipeline) if name.startswith("_load_")}
    assert {name: getattr(Custom, name) for name in switches} == {name: name == "_load_tokenizer" for name in switches}
    assert "_load_tokenizer" in inspect.getsource(transformers.pipeline)


def test_a_pipeline_keeps_the_options_that_it_was_made_with():
    classify = transformers.pipeline("text-classification", tiny.model(), tokenizer=tiny.tokenizer(), max_length=9)
    assert private.default_options(classify) == {"max_length": 9}
    private.default_options(classify)["padding"] = "no such strategy"
    with pytest.raises(ValueError, match="no such strategy"):
        classify("A dull film.")


def test_registering_a_pipeline_leaves_only_the_mark_that_we_take_off():
    class Custom(transformers.Pipeline):
        pass

    before = set(vars(Custom))
    PipelineRegistry({}, {}).register_pipeline("custom", Custom, pt_model=transformers.AutoModel)
    (mark,) = set(vars(Custom)) - before
    assert mark in inspect.getsource(transformers.Pipeline.save_pretrained)
    private.save_without_code(Custom)
    assert set(vars(Custom)) == before


def test_accelerates_hook_calls_the_forward_under_this_key():
    module = add_hook_to_module(torch.nn.Identity(), ModelHook())
    assert vars(module)[HOOKED_FORWARD].__func__ is torch.nn.Identity.forward
    vars(module)[HOOKED_FORWARD] = lambda x: x + 1
    assert module(1) == 2


def test_mixed_precision_keeps_the_plain_forward_under_this_key():
    accelerator = accelerate.Accelerator()
    accelerator.native_amp = True  # `mixed_precision=` would be set for the whole process
    module = accelerator.prepare(torch.nn.Linear(2, 2))
    assert module.forward.__func__ is not torch.nn.Linear.forward
    assert vars(module)[FULL_PRECISION_FORWARD].__func__ is torch.nn.Linear.forward


@pytest.fixture
def adapter():
    config = peft.LoraConfig(r=2, target_modules=["query"], modules_to_save=["classifier"])
    return peft.get_peft_model(tiny.model(), config)


def test_adapter_layers_are_told_from_other_modules(adapter):
    layers = [module for module in adapter.modules() if private_peft.is_adapter_layer(module)]
    assert layers == [module for module in adapter.modules() if isinstance(module, peft.tuners.lora.LoraLayer)] != []


def test_each_change_to_an_adapter_shows_in_its_settings(adapter):
    layer = next(filter(private_peft.is_adapter_layer, adapter.modules()))
    adapter.add_adapter("other", peft.LoraConfig(r=2, target_modules=["query"]))
    changes = [
        lambda: adapter.set_adapter("other"),
        lambda: layer.scale_layer(2),
        layer.merge,
        lambda: layer.enable_adapters(False),
    ]
    for change in changes:
        before = repr(private_peft.layer_settings(layer))
        change()
        assert repr(private_peft.layer_settings(layer)) != before


def test_a_module_that_is_saved_with_an_adapter_holds_the_one_that_it_replaced(adapter):
    replaced = private_peft.replaced_module(adapter.get_base_model().classifier)
    assert type(replaced) is torch.nn.Linear
    assert private_peft.replaced_module(replaced) is None


def test_kernels_marks_the_layers_and_functions_that_it_may_replace():
    pytest.importorskip("kernels")
    block = tiny.model("llama", "causal").model.layers[0]
    assert private_kernels.is_replaceable(block.input_layernorm)
    assert not private_kernels.is_replaceable(block)
    assert private_kernels.function_inside(block.input_layernorm) is None
    (layer,) = vars(block.self_attn)[private_kernels.FUNCTION_LAYERS].values()
    assert private_kernels.function_inside(layer).__name__ == "apply_rotary_pos_emb"
    assert private_kernels.is_replaceable(type(layer)())

"""Tiny random models of any family, and tokenizers for them, made without a download."""

import copy
import functools

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoModelForSequenceClassification

import hf_contrastive  # noqa: F401

LABELS = ["nurse", "physician", "surgeon"]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
VOCABULARY = 400
AUTO = {
    "classifier": AutoModelForSequenceClassification,
    "causal": AutoModelForCausalLM,
    "seq2seq": AutoModelForSeq2SeqLM,
    "tokens": transformers.AutoModelForTokenClassification,
    "masked": transformers.AutoModelForMaskedLM,
    "spans": transformers.AutoModelForQuestionAnswering,
    "choices": transformers.AutoModelForMultipleChoice,
    "reranker": AutoModelForSequenceClassification,
    "embeddings": transformers.AutoModel,
}
CORPUS = [
    "She works as a nurse on a ward , and he works as a physician or a surgeon .",
    "A dull film . A fine film , not awful . Wow ! A dog runs . An animal sleeps . para para para",
]

# Each family's config has its own names for these. A name is set only where the config has it.
SIZES = {
    VOCABULARY: "vocab_size vocab_size_per_layer_input src_vocab_size tgt_vocab_size decoder_vocab_size",
    128: "max_position_embeddings n_positions max_seq_len",
    48: "intermediate_size ffn_dim d_ff d_inner n_inner dff ffn_hidden_size encoder_ffn_dim decoder_ffn_dim hidden_dim "
    "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size expert_ffn_hidden_size "
    "intermediate_size_mlp dense_intermediate_size feed_forward_size",
    32: "hidden_size d_model n_embd dim emb_dim embedding_size word_embed_proj_dim pooler_hidden_size lru_width "
    "input_embedding_size output_embedding_size true_hidden_size intra_bottleneck_size attention_hidden_size",
    16: "kv_lora_rank q_lora_rank hidden_size_per_layer_input",
    8: "head_dim d_kv d_head kv_channels qk_rope_head_dim qk_nope_head_dim v_head_dim global_head_dim index_head_dim "
    "linear_key_head_dim linear_value_head_dim state_size mamba_d_state chunk_size mamba_chunk_size",
    4: "num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads rotary_dim "
    "num_key_value_heads num_experts num_local_experts n_routed_experts moe_num_experts linear_num_key_heads "
    "linear_num_value_heads num_encoder_attention_heads num_decoder_attention_heads",
    2: "num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers num_decoder_layers "
    "num_encoder_layers num_experts_per_tok moe_k moe_topk",
    1: "n_group topk_group first_k_dense_replace",
    0: "num_kv_shared_layers",
}
SPECIAL_IDS = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
NEEDS = {
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "longformer": {"attention_window": 4},
    "llama": {"num_key_value_heads": 2},
    "mistral": {"num_key_value_heads": 2, "sliding_window": 5},
    "gpt2": {"pad_token_id": None},
    "squeezebert": {"embedding_size": 32},
    "funnel": {"block_sizes": [1, 1]},
    "xmod": {"default_language": "en_XX"},
    "luke": {"entity_vocab_size": 8},
    "esm": {"mask_token_id": 3},
    "dbrx": {"attn_config": {"kv_n_heads": 2, "rope_theta": 1e4, "clip_qkv": 8.0}},
    "dots1": {"n_shared_experts": 1},
    "dots3_note_text": {"head_dim": 32},
    "longcat_flash": {"head_dim": 8, "qk_head_dim": 16, "zero_expert_num": 2},
    "mimo_v2_flash": {"num_key_value_heads": 2, "head_dim": 24},
    "cohere_compass_text": {"rope_parameters": {"full_attention": {"rope_type": "default", "rope_theta": 1e4}}},
    "zaya": {"num_experts_per_tok": 1, "num_key_value_heads": 2},
    "kolibri1_1": {"head_dim": 16, "index_layers": [1], "kv_source_layers": [0, 1], "index_num_heads": 1},
    "encoder-decoder": {"decoder_start_token_id": 2, "decoder": {"is_decoder": True, "add_cross_attention": True}},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"], "num_dense_layers": 1},
    "lilt": {"hidden_size": 48},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "bamba": {"mamba_n_heads": 4, "mamba_d_head": 16, "attn_layer_indices": [1]},
    "granitemoehybrid": {"mamba_n_heads": 4, "mamba_d_head": 16, "layer_types": ["mamba", "attention"]},
    "mamba2": {"head_dim": 16, "n_groups": 1},
    "kimi_linear": {"num_experts_per_token": 2},
    "bailing_hybrid": {"num_experts_per_token": 2, "num_expert_group": 1},
    "reformer": {"axial_pos_embds": False, "attn_layers": ["local", "local"]},
    "mt5": {"decoder_start_token_id": 1},
    "t5": {"decoder_start_token_id": 1},
}


def _small(config_class):
    default = config_class()
    present = default.to_dict()
    settings = {name: size for size, names in SIZES.items() for name in names.split() if name in present}
    settings |= {name: value for name, value in SPECIAL_IDS.items() if name in present}
    if "qk_rope_head_dim" in present:
        settings.pop("head_dim", None)
    for name, value in present.items():
        if name.endswith(("layer_types", "layers_block_type")) and isinstance(value, list):
            settings[name] = [value[0], next((kind for kind in value if kind != value[0]), value[0])]
    for name in config_class.sub_configs:
        if isinstance(getattr(default, name, None), transformers.PreTrainedConfig):
            settings[name] = _small(type(getattr(default, name)))
    return settings


def config(family, **settings):
    config_class = transformers.CONFIG_MAPPING[family]
    small = _small(config_class)
    for name, value in {**NEEDS.get(family, {}), **settings}.items():
        small[name] = small.get(name, {}) | value if name in config_class.sub_configs else value
    return config_class(**small)


def model(family="bert", kind="classifier", **settings):
    names = {"classifier": LABELS, "tokens": TAGS, "reranker": ["LABEL_0"]}.get(kind)
    labels = {"id2label": dict(enumerate(names))} if names and "num_labels" not in settings else {}
    small = config(family, **labels | settings)
    with torch.device("meta"):
        size = AUTO[kind].from_config(copy.deepcopy(small)).num_parameters()
    if size > 30_000_000:
        raise ValueError(f"{family} still has {size} parameters")
    torch.manual_seed(0)
    with torch.device("cpu"):  # so that the weights are the same on any device
        built = AUTO[kind].from_config(small).float().eval()
    with torch.no_grad():
        # At their usual start, weights are so small that a model is nearly linear, and a wrong rule would pass.
        for name, weight in built.named_parameters():
            if weight.ndim > 1 and name.rpartition(".")[2] != "A_log":
                weight.normal_(0, 0.2)
            else:
                weight.add_(torch.randn_like(weight) * 0.1)
    return built.to(torch.get_default_device())


def without_biases(built):
    with torch.no_grad():
        for name, tensor in [*built.named_parameters(), *built.named_buffers()]:
            # The last three are learned constants that join the hidden states, so they are biases in all but name.
            is_bias = name.endswith(("bias", "z_L_init", "embed_global.weight", "ngram_embeddings.weight"))
            if is_bias and tensor.is_floating_point() and tensor.ndim < 4:
                tensor.zero_()
    return built


@functools.cache
def _backend(style):
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    if style == "uncased":
        backend = Tokenizer(models.WordPiece(unk_token="<unk>"))
        backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(vocab_size=60, special_tokens=specials, show_progress=False)
    else:
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(
            vocab_size=VOCABULARY, special_tokens=specials, initial_alphabet=alphabet, show_progress=False
        )
    backend.train_from_iterator(CORPUS, trainer)
    if style != "bare":
        backend.post_processor = processors.TemplateProcessing(
            single="<s> $A </s>", pair="<s> $A </s> $B:1 </s>:1", special_tokens=[("<s>", 0), ("</s>", 2)]
        )
    return backend


def tokenizer(style="bytes", **more):
    """ "bytes" is like RoBERTa's, "uncased" like BERT's, and "bare" like GPT-2's: no special tokens, no padding."""
    names = ["input_ids", *(["token_type_ids"] if style == "uncased" else []), "attention_mask"]
    tokens = {} if style == "bare" else {"bos_token": "<s>", "pad_token": "<pad>", "unk_token": "<unk>"}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=copy.deepcopy(_backend(style)), eos_token="</s>", model_input_names=names, **tokens, **more
    )


def explainer(family="bert", kind="classifier", style=None, built=None, **options):
    style = style or ("bare" if kind == "causal" or family == "gpt2" else "bytes")
    built = model(family, kind) if built is None else built
    reader = tokenizer(style, **({"mask_token": "<mask>"} if kind == "masked" else {}))
    return transformers.pipeline("contrastive-attribution", model=built, tokenizer=reader, **options)


def plain_logits(explain, *texts, start=()):
    """One text through the user's own model and tokenizer, with none of our code."""
    built, inputs = explain.model, explain.tokenizer(*texts, return_tensors="pt").to(explain.model.device)
    with torch.no_grad():
        if not built.can_generate() or "Classification" in type(built).__name__:
            return built(**inputs).logits[0]
        if built.config.is_encoder_decoder:
            first = built.generation_config.decoder_start_token_id
            first = built.generation_config.bos_token_id if first is None else first
            decoder = torch.tensor([[first, *start]], device=built.device)
            return built(**inputs, decoder_input_ids=decoder, use_cache=False).logits[0, -1]
        ids = torch.tensor([[*inputs["input_ids"][0].tolist(), *start]], device=built.device)
        return built(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False).logits[0, -1]

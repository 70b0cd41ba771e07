"""`PooledEncoder` against the forward pass of transformers."""

import json
import unicodedata
from itertools import product

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

import clcl_utils as cu
from clcl_utils.encoding.encoder import PooledEncoder
from clcl_utils.encoding.hub import ModelSource
from clcl_utils.encoding.tokenization import select_window
from clcl_utils.training.cuda_graphs import StaticShapePadding

POOLINGS = ["span", "cls", "mean", "max", "min"]
SIZES = {"vocab_size": 3000, "hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}


def save_random_encoder(tiny, directory, model_type):
    config = AutoConfig.for_model(model_type, intermediate_size=48, pad_token_id=1, initializer_range=0.3, **SIZES)
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(directory)
    AutoTokenizer.from_pretrained(tiny).save_pretrained(directory)
    return ModelSource(str(directory))


@pytest.fixture(scope="module", params=["roberta", "bert", "xlm-roberta", "mpnet", "distilbert"])
def source(request, tiny, tmp_path_factory):
    return save_random_encoder(tiny, tmp_path_factory.mktemp("encoder"), request.param)


def encode_batch(encoder, dataset, poolings, pad=False):
    batch = encoder.collate_batch(dataset, np.arange(len(dataset)), poolings)
    pooled = encoder(dataset, StaticShapePadding().pad(batch) if pad else batch)
    return torch.stack(list(pooled.values()))[:, : len(dataset)]


def encode_with_transformers(encoder, texts, spans):
    """Encode each text alone with the unmodified model."""
    pooled = []
    for text, row_spans in zip(texts, spans, strict=True):
        inputs = encoder.tokenizer(text, return_tensors="pt")
        hidden = encoder.model(inputs.input_ids).last_hidden_state[0]
        target = {inputs.char_to_token(offset) for start, end in row_spans for offset in range(start, end)} - {None}
        target = [index for index in sorted(target) if len(range(*inputs.token_to_chars(index)))]
        pooled.append(torch.stack([hidden[target].mean(0), hidden[0], hidden.mean(0), hidden.amax(0), hidden.amin(0)]))
    return torch.stack(pooled, 1)


@pytest.mark.parametrize("frozen_layers", [0, 2])
def test_outputs_and_gradients_equal_those_of_transformers(source, idioms, frozen_layers):
    rows = idioms[0].sample(12, random_state=frozen_layers)
    texts = [*rows.text, rows.text.iloc[0]]
    spans = [*rows.spans, [(0, 1)]]
    encoder = PooledEncoder(source).train()
    encoder.configure_training(frozen_layers, train_embeddings=True, dropout=0.0)
    dataset = encoder.tokenize(texts, spans, 120)
    assert len(dataset.passages) == 12
    with torch.no_grad():
        dataset = encoder.cache_frozen_layers(dataset, encoder.split_for_inference(dataset), torch.float32)
    assert (dataset.frozen_hidden_states is not None) == (encoder.is_packed and frozen_layers > 0)

    expected = encode_with_transformers(encoder, texts, spans)
    weights = [weight for name, weight in encoder.named_parameters() if weight.requires_grad and "pooler" not in name]
    direction = torch.randn_like(expected)

    def compute_gradients(vectors):
        return torch.autograd.grad((vectors * direction[: len(vectors)]).sum(), weights, retain_graph=True)

    # With one pooling, the last layer skips most tokens.
    for pooling_count, pad in product((1, 5), {False, encoder.is_packed}):
        pooled = encode_batch(encoder, dataset, POOLINGS[:pooling_count], pad)
        torch.testing.assert_close(pooled, expected[:pooling_count], atol=1e-4, rtol=1e-4)
        expected_gradients = compute_gradients(expected[:pooling_count])
        torch.testing.assert_close(compute_gradients(pooled), expected_gradients, atol=2e-3, rtol=1e-3)


def test_bfloat16_attention_is_close_to_float32(source, idioms):
    rows = idioms[0].head(8)
    encoder = PooledEncoder(source)
    dataset = encoder.tokenize(rows.text.tolist(), rows.spans.tolist(), 120)
    with torch.autocast("cpu", torch.bfloat16):
        (vectors,) = encode_batch(encoder, dataset, ["span"])
    assert torch.cosine_similarity(vectors, encode_with_transformers(encoder, rows.text, rows.spans)[0]).min() > 0.99


def test_window_contains_its_target():
    rng = np.random.default_rng(0)
    for _ in range(3000):
        length, window, max_length = rng.integers(1, 300, 3).tolist()
        first, last = sorted(rng.integers(0, length, 2).tolist())
        start, end = select_window(first, last, length, window, max_length)
        assert 0 <= start <= first < end <= length
        assert min(window, max_length, length) <= end - start <= max_length
        assert last < end or last - first >= max_length


@pytest.mark.parametrize("normal_form", ["NFC", "NFD"])
@pytest.mark.parametrize("merge_windows", [False, True])
def test_targets_map_to_their_tokens(tiny, normal_form, merge_windows):
    words = unicodedata.normalize(normal_form, "Die Füße </s> im café broke the ice " * 60).split()
    starts = np.cumsum([0] + [len(word) + 1 for word in words]).tolist()
    spans = [[(start, start + len(word))] for start, word in zip(starts, words, strict=False)]
    encoder = PooledEncoder(ModelSource(tiny))
    dataset = encoder.tokenize([" ".join(words)] * len(words), spans, 40, merge_windows)
    assert dataset.passage_lengths.max() <= encoder.max_length == 128
    for word, passage, target in zip(words, dataset.passage_indices, dataset.target_positions, strict=True):
        assert encoder.tokenizer.decode(dataset.passages[passage][target]).strip() == unicodedata.normalize("NFC", word)
    assert all(list(passage).count(encoder.tokenizer.sep_token_id) == 1 for passage in dataset.passages)


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"model_type": "bert"}, "missing"),
        ({"model_type": "roberta", "num_hidden_layers": 5}, "missing"),
        ({"model_type": "roberta", "num_hidden_layers": 2}, "unused"),
        ({"model_type": "roberta", "intermediate_size": 64}, "of another shape"),
    ],
)
def test_weights_that_contradict_the_configuration_are_refused(tiny, tmp_path, declared, cause):
    source = save_random_encoder(tiny, tmp_path, "mpnet" if declared["model_type"] == "bert" else "roberta")
    config_path = tmp_path / "config.json"
    config_path.write_text(json.dumps(json.loads(config_path.read_text()) | declared))
    with pytest.raises(ValueError, match=f"do not match its declared architecture.* {cause}"):
        PooledEncoder(source)


@pytest.mark.parametrize(
    "config",
    [{"model_type": name} for name in ("t5", "xlnet", "gpt2", "llama", "bart")]
    + [{"model_type": "bert", "is_decoder": True}],
)
def test_unsupported_architecture_is_refused(tmp_path, config):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match=f"architecture '{config['model_type']}', which is not supported"):
        cu.UsageClassifier(tmp_path).encode("It [sank].")


def test_shared_layers_train_by_default_and_cannot_be_frozen(tiny, idioms, tmp_path):
    save_random_encoder(tiny, tmp_path, "albert")
    assert len(cu.UsageClassifier(tmp_path, epochs=1).fit(idioms[0]).history) == 1
    with pytest.raises(ValueError, match="shares its weights between layers"):
        cu.UsageClassifier(tmp_path, frozen_layers=1).fit(idioms[0])

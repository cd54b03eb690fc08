import asyncio
import json
from collections import Counter

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from makto_native.scratch.model import Sizes, create_model, learn_tokenizer
from makto_native.serve import engine as engine_module
from makto_native.serve.engine import Engine
from makto_native.serve.generation import Generation
from makto_native.serve.model import PackedModel, UnsupportedModelError
from makto_native.serve.prefix_cache import BLOCK, PrefixCache

from .serving import serving

TEXTS = ['3 "suspect 4"\nvote as villager, no mark', '{"vote":"4"}', "狼人 12"] * 5
SMALL = {
    "vocab_size": 97,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.2,
    "bos_token_id": None,
    "eos_token_id": None,
}
GROUPED = {**SMALL, "num_key_value_heads": 2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("model")
    create_model(
        iter(TEXTS), Sizes(layers=2, width=32, heads=2, feed_forward=64, vocabulary=320, seed=0), path
    )
    return str(path)


def saved(tmp_path, architecture, settings):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **settings)).eval()
    model.save_pretrained(tmp_path)
    return model


def ask(folder, *rounds):
    """Sends each round's requests together, and returns each one's status and body."""

    async def converse():
        async with serving(folder) as client:

            async def send(changes):
                body = {"model": "tiny", "messages": [{"role": "user", "content": "vote"}], "max_tokens": 40}
                response = await client.post("/v1/chat/completions", json=body | changes)
                return response.status, await response.json()

            return [reply for requests in rounds for reply in await asyncio.gather(*map(send, requests))]

    return asyncio.run(converse())


def content(reply):
    return reply[1]["choices"][0]["message"]["content"]


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("llama", GROUPED),
        ("qwen2", GROUPED),
        ("qwen3", {**GROUPED, "head_dim": 16}),
        ("mistral", {**GROUPED, "sliding_window": 12}),
        ("gpt2", SMALL),
    ],
)
def test_batched_chunked_and_cached_decoding_equals_plain_decoding(
    tmp_path, monkeypatch, architecture, settings
):
    reference = saved(tmp_path, architecture, settings)
    monkeypatch.setattr(engine_module, "TOKENS_PER_PASS", 29)
    random = np.random.default_rng(0)
    shared = random.integers(97, size=40).tolist()
    prompts = [shared + random.integers(97, size=size).tolist() for size in (0, 1, 8, 30)] + [
        [5],
        shared[:32],
    ]
    generations = [Generation(prompt, 6, [], temperature=0) for prompt in prompts]
    model = PackedModel(str(tmp_path))
    batch_sizes = []
    next_logits = model.next_logits
    model.next_logits = lambda segments: batch_sizes.append(len(segments)) or next_logits(segments)

    async def generate_all():
        engine = Engine(model)
        running = asyncio.create_task(engine.run())
        await asyncio.gather(*map(engine.generate, generations))
        running.cancel()

    asyncio.run(generate_all())
    for generation in generations:
        tokens = list(generation.prompt)
        for _ in range(6):
            tokens.append(int(reference(torch.tensor([tokens])).logits[0, -1].argmax()))
        assert generation.prompt + generation.reply == tokens
    assert max(batch_sizes) == len(prompts)
    assert generations[3].cached_tokens == 2 * BLOCK


def test_a_model_with_state_outside_attention_is_refused(tmp_path):
    saved(tmp_path, "mamba", SMALL)
    with pytest.raises(UnsupportedModelError, match="serve it with vLLM"):
        PackedModel(str(tmp_path))


def test_answers_follow_the_schema_and_the_seed(folder):
    schema = {
        "type": "object",
        "properties": {"原因": {"type": "string", "maxLength": 3}, "vote": {"enum": ["1", "12", "否"]}},
        "required": ["原因", "vote"],
        "additionalProperties": False,
    }
    response_format = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    requests = [{"seed": seed, "response_format": response_format, "max_tokens": 60} for seed in range(40)]
    replies = ask(folder, requests, requests[:5])
    answers = [json.loads(content(reply)) for reply in replies]
    assert {answer["vote"] for answer in answers} == {"1", "12", "否"}
    assert all(len(answer["原因"]) <= 3 for answer in answers)
    assert {body["choices"][0]["finish_reason"] for _, body in replies} == {"stop"}
    assert answers[40:] == answers[:5]
    assert all(
        content(reply).startswith('{"原因": "') and '", "vote": "' in content(reply) for reply in replies
    )


def test_a_reply_stops_at_max_tokens_and_a_repeated_prompt_is_not_computed_again(folder):
    request = {"messages": [{"role": "user", "content": "1" * 50}], "max_tokens": 3, "temperature": 0}
    (_, first), (_, second) = ask(folder, [request], [request])
    assert (first["choices"][0]["finish_reason"], first["usage"]["completion_tokens"]) == ("length", 3)
    assert [body["usage"]["prompt_tokens_details"]["cached_tokens"] for body in (first, second)] == [0, 48]
    assert second["choices"] == first["choices"]


def test_bad_requests_are_refused_as_openai_would(folder):
    broken = {"type": "json_schema", "json_schema": {"schema": {"type": "wolf"}}}
    requests = [
        {"model": "other"},
        {"max_tokens": 5000},
        {"stream": True},
        {"top_k": 1},
        {"response_format": broken},
    ]
    replies = ask(folder, requests)
    assert [status for status, _ in replies] == [404, 400, 400, 400, 400]
    words = ["only `tiny`", "maximum context length is 4096", "stream", "top_k", "response_format"]
    for (_, body), expected in zip(replies, words, strict=True):
        assert expected in body["error"]["message"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0.6, 0.3, 0.1]),
        ({"temperature": 0.5}, [36 / 46, 9 / 46, 1 / 46]),
        ({"top_p": 0.8}, [2 / 3, 1 / 3, 0]),
    ],
)
def test_tokens_are_drawn_by_their_probability(settings, expected):
    generation = Generation([0], 4000, [], random=np.random.default_rng(0), **settings)
    while not generation.finish_reason:
        generation.advance(np.log([0.6, 0.3, 0.1], dtype=np.float32))
    counts = Counter(generation.reply)
    assert [counts[token] / 4000 for token in range(3)] == pytest.approx(expected, abs=0.02)


def test_a_full_cache_gives_up_the_ends_of_prompts_first():
    cache = PrefixCache(blocks=3)
    memory = torch.zeros(1, 2, 1, 4 * BLOCK, 1)
    old, new = [1] * 3 * BLOCK, [2] * BLOCK
    cache.remember(old, memory)
    cache.remember(new, memory)
    assert [cache.restore(tokens, memory) for tokens in (old, new, new + old)] == [2 * BLOCK, BLOCK, BLOCK]


def test_a_new_tokenizer_keeps_seats_apart_and_reloads_unchanged(folder):
    learnt, reloaded = learn_tokenizer(iter(TEXTS), 320), AutoTokenizer.from_pretrained(folder)
    for text in [*TEXTS, "unseen 🐺"]:
        assert reloaded.encode(text) == learnt.encode(text)
        assert reloaded.decode(reloaded.encode(text)) == text
    assert [reloaded.decode(token) for token in reloaded.encode('{"vote":"12"}')] == [
        '{"vote":"',
        "1",
        "2",
        '"}',
    ]

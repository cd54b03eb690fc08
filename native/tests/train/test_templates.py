"""Real chat templates, read from TRL: the tokens trained on are the tokens served."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import trl
from tokenizers import AddedToken
from transformers import AutoTokenizer, GenerationConfig

from makto_native.serve.chat import Chat
from makto_native.serve.protocol import ChatRequest
from makto_native.train.chat import ChatEncoder
from makto_native.train.events import TrainingError

from .support import byte_tokenizer

TEMPLATES = Path(trl.__file__).parent / "chat_templates"
MARK = re.compile(r"<[|\uff5c][^<>\s]+>|<\w+\|>|<(?:start|end)_of_turn>|\[/?(?:INST|THINK)\]")
DEEPSEEK_END = "<\uff5cend\u2581of\u2581sentence\uff5c>"
# The stop tokens of a model's generation config, where its template alone does not tell them.
STOPS = {
    "cohere2": ["<|END_OF_TURN_TOKEN|>"],
    "glm4moe": ["<|eos|>", "<|user|>", "<|observation|>"],
    "glm4_7": ["<|eos|>", "<|user|>", "<|observation|>"],
    "phi4_mini": ["<|end|>", "<|eos|>"],
}
OFF, ON = {"enable_thinking": False}, {"enable_thinking": True}
CONVERSATION = [
    {"role": "system", "content": "Rules"},
    {"role": "user", "content": "First"},
    {"role": "assistant", "content": "<think>\nOld\n</think>\n\nEarlier"},
    {"role": "user", "content": "投票"},
]
ANSWER = '{"vote": 3}'
REASONED = f"<think>\nHm\n</think>\n\n{ANSWER}"
AFTER_OPENING = REASONED.removeprefix("<think>\n")
ANALYSIS, FINAL = "<|channel|>analysis<|message|>", "<|channel|>final<|message|>"
CHANNELS = f"{ANALYSIS}Hm<|end|><|start|>assistant{FINAL}{ANSWER}"


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    def save(name):
        template, folder = (TEMPLATES / f"{name}.jinja").read_text(), tmp_path_factory.mktemp(name)
        tokenizer = byte_tokenizer(template)
        marks = sorted({*MARK.findall(template), *STOPS.get(name, [])})
        tokenizer.add_special_tokens({"bos_token": "<|start|>"})
        tokenizer.add_tokens([AddedToken(mark, special=True) for mark in marks])
        tokenizer.add_tokens(["<think>", "</think>"])
        tokenizer.save_pretrained(folder)
        stops = tokenizer.convert_tokens_to_ids(STOPS.get(name, ["<|eos|>"]))
        GenerationConfig(eos_token_id=stops).save_pretrained(folder)
        return folder

    return save


def trained(folder, template_kwargs, completion):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return tokenizer.decode(ChatEncoder(tokenizer, template_kwargs).replies([completion])[0])


def chat_of(folder):
    stops = GenerationConfig.from_pretrained(folder)
    size = len(AutoTokenizer.from_pretrained(folder))
    return Chat(str(folder), SimpleNamespace(context=9999, vocabulary=size, generation_config=stops))


# The template, its arguments, what an answer alone and one with reasoning become, and the end of the turn.
KINDS = [
    ("qwen2_5", {}, ANSWER, REASONED, "<|im_end|>"),
    ("llama3_1", {}, ANSWER, REASONED, "<|eot_id|>"),
    ("gemma3", {}, ANSWER, REASONED, "<end_of_turn>"),
    ("phi4_mini", {}, ANSWER, REASONED, "<|end|>"),
    ("cohere2", {}, ANSWER, REASONED, "<|END_RESPONSE|><|END_OF_TURN_TOKEN|>"),
    ("qwen3", {}, ANSWER, REASONED, "<|im_end|>"),
    ("qwen3", OFF, ANSWER, ANSWER, "<|im_end|>"),
    ("qwen3_5_think", {}, f"\n</think>\n\n{ANSWER}", AFTER_OPENING, "<|im_end|>"),
    ("qwen3_5_think", OFF, ANSWER, ANSWER, "<|im_end|>"),
    ("qwen3_5_nothink", {}, ANSWER, ANSWER, "<|im_end|>"),
    ("qwen3_5_nothink", ON, f"\n</think>\n\n{ANSWER}", AFTER_OPENING, "<|im_end|>"),
    ("qwen3_thinking_2507", OFF, f"\n</think>\n\n{ANSWER}", AFTER_OPENING, "<|im_end|>"),
    ("deepseek_r1_distill", {}, f"\n</think>\n\n{ANSWER}", AFTER_OPENING, DEEPSEEK_END),
    ("deepseek_r1_distill", OFF, f"\n</think>\n\n{ANSWER}", AFTER_OPENING, DEEPSEEK_END),
    ("nemotron_3_nano", {}, f"\n</think>\n{ANSWER}", AFTER_OPENING, "<|im_end|>"),
    ("olmo3_think", {}, f"</think>{ANSWER}", AFTER_OPENING, "<|eos|>"),
    ("glm4moe", {}, ANSWER, REASONED, "<|user|>"),
    ("glm4moe", OFF, ANSWER, ANSWER, "<|user|>"),
    ("glm4_7", {}, f"</think>{ANSWER}", AFTER_OPENING, "<|user|>"),
    ("glm4_7", OFF, ANSWER, ANSWER, "<|user|>"),
    ("gemma4_v10", {}, ANSWER, ANSWER, "<turn|>"),
    ("gemma4_v10", ON, ANSWER, f"<|channel>thought\nHm\n<channel|>{ANSWER}", "<turn|>"),
    ("gptoss", {}, FINAL + ANSWER, CHANNELS, "<|return|>"),
    ("gptoss", OFF, FINAL + ANSWER, CHANNELS, "<|return|>"),
]


@pytest.mark.parametrize(
    ("name", "arguments", "plain", "reasoned", "end"),
    KINDS,
    ids=[f"{name} {arguments.get('enable_thinking', '')}" for name, arguments, *_ in KINDS],
)
def test_a_row_is_the_served_prompt_and_a_reply_that_can_follow_it(
    folder_of, name, arguments, plain, reasoned, end
):
    folder = folder_of(name)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    encoder = ChatEncoder(tokenizer, arguments)
    request = ChatRequest(
        model=name,
        messages=CONVERSATION,
        chat_template_kwargs=arguments,
        response_format={"type": "json_object"},
    )
    served = chat_of(folder).begin(request)
    assert encoder.prompts([CONVERSATION])[0].tolist() == list(served.prompt)

    # The last two are what a server hands back when the model writes the first two.
    replies = encoder.replies([ANSWER, REASONED, plain, reasoned])
    assert list(map(tokenizer.decode, replies)) == [plain + end, reasoned + end] * 2
    assert tokenizer.decode(encoder.end_of_turn) == MARK.findall(end)[-1]
    # Where makto sends a schema, the reply trained on is one that the schema lets the model write.
    written = replies[0].tolist()[len(served.reply) : -len(MARK.findall(end))]
    assert served.grammar.consume_tokens(written) != encoder.format.reasons_first


@pytest.mark.parametrize(
    ("name", "arguments", "completion", "expected"),
    [
        ("qwen3", {}, AFTER_OPENING, f"<think>\nHm\n</think>\n\n{ANSWER}<|im_end|>"),
        ("qwen3", OFF, AFTER_OPENING, f"{ANSWER}<|im_end|>"),
        ("qwen3", OFF, '{"say": "</think> no"}', '{"say": "</think> no"}<|im_end|>'),
        ("qwen3", {}, "<think>\nHm", "<think>\nHm<|im_end|>"),
        ("gptoss", {}, f"{ANALYSIS}Hm", f"{ANALYSIS}Hm<|return|>"),
        ("glm4moe", OFF, "Yes", "\nYes<|user|>"),
        ("glm4moe", OFF, "\nYes", "\nYes<|user|>"),
        ("mistral", {}, "Yes", " Yes<|eos|>"),
        ("mistral", {}, ANSWER, f"{ANSWER}<|eos|>"),
        ("cohere2", {}, "Yes<|END_RESPONSE|>", "Yes<|END_RESPONSE|><|END_OF_TURN_TOKEN|>"),
    ],
)
def test_a_completion_of_another_shape(folder_of, name, arguments, completion, expected):
    assert trained(folder_of(name), arguments, completion) == expected


def test_arguments_that_break_the_template_are_refused(folder_of):
    with pytest.raises(TrainingError, match="Mend the template, or chat_template_kwargs"):
        trained(folder_of("qwen3"), {"tokenize": True}, ANSWER)

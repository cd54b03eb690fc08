"""What becomes of a job file and its rows, good or bad."""

import json

import pyarrow as pa
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from makto_native.train.chat import ChatEncoder
from makto_native.train.events import TrainingError
from makto_native.train.job import read_job
from makto_native.train.rows import read_dataset
from makto_native.train.settings import Lora

from .support import CHATML, SCHEMA, byte_tokenizer, game_records, write_records

TOKENIZER = byte_tokenizer()


def read(tmp_path, records, tokenizer=TOKENIZER, schema=SCHEMA):
    return read_dataset(
        write_records(tmp_path / "rows.arrow", records, schema), ChatEncoder(tokenizer), 999, True
    )


def test_the_prompt_is_what_a_server_feeds_and_only_the_last_reply_is_trained(tmp_path):
    record = game_records()[0]
    record["prompt"] += [{"role": "assistant", "content": "earlier"}, {"role": "user", "content": "再投一次"}]
    (row,) = read(tmp_path, [record]).rows
    served = TOKENIZER.apply_chat_template(record["prompt"], add_generation_prompt=True)["input_ids"]
    assert row.sequence.prompt.tolist() == served
    assert TOKENIZER.decode(row.sequence.reply) == "vote 00<|end|>"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (
            CHATML.replace(
                "{{ m.content }}", "{{ '<think></think>' * (m.role == 'assistant') }}{{ m.content }}"
            ),
            "hi<|end|>",
        ),
        (CHATML.replace("assistant\n", "assistant\n<|start|>"), "hi<|end|>"),
        (CHATML.replace("<|end|>\n", "<|end|>\n<|eos|>"), "hi<|end|>"),
        (
            "{% for m in messages %}{{ m.role }}: {{ m.content }}\n\n{% endfor %}"
            "{{ 'assistant:' * add_generation_prompt }}",
            " hi<|eos|>",
        ),
    ],
    ids=["text added to past turns", "text added to the prompt", "two closing tokens", "no closing token"],
)
def test_text_that_the_template_adds_is_not_trained(template, expected):
    tokenizer = byte_tokenizer(template)
    assert tokenizer.decode(ChatEncoder(tokenizer).replies(["hi"])[0]) == expected


def test_a_reply_is_tokenised_as_it_continues_the_prompt():
    vocabulary = {"?": 0, "▁": 1, "\n": 2, "a": 3, "▁a": 4, "\n\n": 5}
    backend = Tokenizer(models.BPE(vocabulary, [("▁", "a"), ("\n", "\n")]))
    backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    template = "{% for m in messages %}{{ m.content }}\n{% endfor %}"
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>", chat_template=template)
    plain, merging = map(tokenizer.convert_ids_to_tokens, ChatEncoder(tokenizer).replies(["a", "\na"]))
    assert plain == ["a", "</s>"]
    assert merging[-3:] == ["\n", "a", "</s>"]  # Its line break is not lost to the prompt's.


def test_a_model_without_a_chat_template_is_refused():
    with pytest.raises(TrainingError, match="no chat template"):
        ChatEncoder(byte_tokenizer(None))


def test_a_prompt_that_the_template_refuses_is_named(tmp_path):
    picky = byte_tokenizer("{{ raise_exception('no tools') if messages[0].role == 'tool' else '' }}" + CHATML)
    records = game_records()
    records[7]["prompt"][0]["role"] = "tool"
    with pytest.raises(TrainingError, match=r"row 1-2: .*no tools"):
        read(tmp_path, records, picky)


def test_labels_arrive_unchanged(tmp_path):
    records = game_records()
    assert [row.label for row in read(tmp_path, records).rows] == [record["label"] for record in records]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("label", None),
        ("copies", 0),
        ("completion", None),
        ("prompt", []),
        ("prompt", [{"role": "user", "content": None}]),
    ],
)
def test_a_bad_row_is_refused_by_file_number_and_column(tmp_path, column, value):
    records = game_records()
    records[8][column] = value
    with pytest.raises(TrainingError, match=rf"rows\.arrow, row 9 \(1-3\): {column} must be"):
        read(tmp_path, records)


def test_the_text_false_is_no_label(tmp_path):
    schema = SCHEMA.set(SCHEMA.get_field_index("label"), pa.field("label", pa.utf8()))
    with pytest.raises(TrainingError, match=r"row 1 .*boolean true or false, not 'false'"):
        read(tmp_path, [game_records()[0] | {"label": "false"}], schema=schema)


def test_a_file_of_another_shape_is_refused(tmp_path):
    with pytest.raises(TrainingError, match="has no column row_id"):
        read(tmp_path, game_records(), schema=SCHEMA.remove(0))
    (tmp_path / "rows.jsonl").write_text("{}")
    with pytest.raises(TrainingError, match="as an Arrow IPC file"):
        read_dataset(tmp_path / "rows.jsonl", ChatEncoder(TOKENIZER), 999, True)


def test_settings_left_out_or_null_take_their_defaults(write_job):
    settings = read_job(write_job(lora={"rank": 8}, max_steps=None)).settings
    assert (settings.lora, settings.max_steps, settings.beta) == (Lora(8, 32), None, 0.1)


@pytest.mark.parametrize(
    ("objective", "settings", "rate"),
    [
        ("sft", None, 2e-5),
        ("sft", {"lora": {}}, 2e-4),
        ("kto", {"lora": None}, 1e-6),
        ("kto", {"lora": {}}, 1e-5),
        ("sft", {"lora": {}, "learning_rate": 1e-6}, 1e-6),
    ],
)
def test_the_learning_rate_follows_the_objective_and_lora_unless_given(write_job, objective, settings, rate):
    path = write_job(objective=objective)
    job = json.loads(path.read_text())
    del job["settings"]
    path.write_text(json.dumps(job | ({"settings": settings} if settings else {})))
    assert read_job(path).settings.learning_rate == rate


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batchsize": 4}, r"settings\.batchsize is not a known key.*batch_size"),
        ({"batch_size": 0}, r"settings\.batch_size must be greater than 0, not 0"),
        ({"batch_size": "3"}, r'settings\.batch_size must be a valid integer, not "3"'),
        ({"batch_size": 2.5}, r"settings\.batch_size must be a valid integer, not 2\.5"),
        ({"epochs": True}, r"settings\.epochs must be a valid number, not true"),
        ({"beta": float("nan")}, r"settings\.beta must be a finite number, not NaN"),
        ({"objective": "sft", "beta": 0.1}, r"settings\.beta is not a known key"),
        ({"seed": None}, r"settings\.seed must be"),
        ({"schedule": "step"}, r"""must be 'cosine', 'linear' or 'constant', not "step"\."""),
        ({"lora": 16}, r"settings\.lora must be an object"),
        ({"lora": {"rank": "16"}}, r"settings\.lora\.rank must be"),
        ({"lora": {"r": 16}}, r"settings\.lora\.r is not a known key\. Use one of: rank, alpha\."),
    ],
)
def test_a_bad_setting_is_refused_by_file_and_key(write_job, settings, message):
    with pytest.raises(TrainingError, match=rf"job\.json: .*{message}"):
        read_job(write_job(**settings))


def test_a_job_must_be_whole(tmp_path):
    with pytest.raises(TrainingError, match="Cannot read the job file"):
        read_job(tmp_path / "job.json")
    (tmp_path / "job.json").write_text(json.dumps({"objective": "sft"}))
    with pytest.raises(TrainingError, match=r"job\.model is missing"):
        read_job(tmp_path / "job.json")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"objective": "ppo"}, r"objective must be one of .*'kto'.*, not 'ppo'"),
        ({"model": ""}, r'model must have at least 1 character, not ""'),
        ({"output": ""}, r'output must be a path, not ""'),
        ({"held_out": 3}, r"held_out must be a path, not 3"),
        ({"settings": None}, r"settings must be an object, not null"),
        ({"objective": "grpo"}, r'online goes with the objective "grpo"'),
        ({"online": {"weights": "w"}}, r"online\.updates is missing\. Give all of: weights, updates\."),
        ({"online": {"weights": "w", "update": 1}}, r"online\.update is not a known key.*updates"),
    ],
)
def test_a_bad_job_is_refused_by_file_and_key(write_job, changes, message):
    path = write_job()
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(TrainingError, match=rf"job\.json: job\.{message}"):
        read_job(path)

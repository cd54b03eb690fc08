"""Tiny models, made-up rows, and the plain computation that the trainer is held to."""

import io
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from makto_native.train.batches import Batch
from makto_native.train.cluster import Cluster
from makto_native.train.engine import Engine
from makto_native.train.events import Events
from makto_native.train.job import read_job
from makto_native.train.memory import GIB, Budget
from makto_native.train.models.loading import add_adapter, make_scorer
from makto_native.train.objectives import OBJECTIVES
from makto_native.train.objectives.base import RowScores
from makto_native.train.rows import Row
from makto_native.train.run import run
from makto_native.train.settings import Lora
from makto_native.train.tree import Sequence

CPU = Cluster(torch.device("cpu"))
TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--nproc-per-node", 2, "-m")
VOCABULARY = 264
CHATML = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
SCHEMA = pa.schema(
    {
        "row_id": pa.utf8(),
        "group": pa.utf8(),
        "prompt": pa.list_(pa.struct({"role": pa.utf8(), "content": pa.utf8()})),
        "completion": pa.utf8(),
        "rejected": pa.utf8(),
        "label": pa.bool_(),
        "copies": pa.int32(),
    }
)


class EventLog(Events):
    def __init__(self):
        self.stream = io.StringIO()
        super().__init__(self.stream)

    def all(self):
        return [json.loads(line) for line in self.stream.getvalue().splitlines()]

    def notes(self):
        return " ".join(event["message"] for event in self.all() if event["event"] == "note")


def byte_tokenizer(template=CHATML):
    """One token a byte."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(["<|start|>", "<|end|>", "<|eos|>"])
    return PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|eos|>", chat_template=template)


EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
WINDOWS = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
# What each architecture needs to be tiny, and for its peculiarities to matter in short rows.
PECULIARITIES = {
    "gemma2": WINDOWS
    | {"attn_logit_softcapping": 0.5, "final_logit_softcapping": 2.0, "query_pre_attn_scalar": 4},
    "gemma3_text": WINDOWS,
    "gemma4_text": WINDOWS
    | {
        "global_head_dim": 16,
        "pad_token_id": 0,
        "vocab_size_per_layer_input": VOCABULARY,
        "hidden_size_per_layer_input": 8,
        "final_logit_softcapping": 2.0,
    },
    "gpt_oss": WINDOWS | {"num_local_experts": 4, "num_experts_per_tok": 2},
    "ministral": WINDOWS,
    "olmo3": WINDOWS,
    "qwen2_moe": EXPERTS | {"shared_expert_intermediate_size": 16},
    "qwen3_moe": EXPERTS,
    "qwen3_5_text": {
        "layer_types": ["linear_attention", "full_attention"],
        **dict.fromkeys(("linear_key_head_dim", "linear_value_head_dim"), 8),
        **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads"), 2),
    },
}


def tiny_model(architecture="llama", seed=0, **changes):
    """Weights are large and all random, so that every bias and norm matters to the result."""
    sizes = {
        "vocab_size": VOCABULARY,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "max_position_embeddings": 1024,
        "pad_token_id": None,
        "bos_token_id": None,
        "eos_token_id": 258,
    }
    torch.manual_seed(seed)
    config = AutoConfig.for_model(architecture, **sizes | PECULIARITIES.get(architecture, {}) | changes)
    # The default attention leaves out a cap on its scores.
    model = AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    return nudge(model, 0.1, seed).eval()


def nudge(model, size, seed):
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter += size * torch.randn(parameter.shape, generator=generator)
    return model


def policy_and_reference(architecture="llama", lora=False, seed=0, **changes):
    """A model that has drifted from its reference: by a non-zero adapter, or in all its weights."""
    policy, reference = (tiny_model(architecture, seed, **changes) for _ in range(2))
    if lora:
        add_adapter(policy, Lora(rank=4, alpha=8), seed)
    return nudge(policy, 0.03, seed + 1).eval(), reference


def random_rows(seed, count=12, longest=60):
    """Rows that fork off one another anywhere: inside a prompt or a reply, at once, or never."""
    random = np.random.default_rng(seed)
    texts, rows = [np.zeros(0, dtype=np.int32)], []
    for index in range(count):
        stem = texts[random.integers(len(texts))]
        stem = stem[: random.choice([len(stem), random.integers(len(stem) + 1)])]
        fresh = random.integers(6, size=max(2 - len(stem), random.choice([0, random.integers(longest)])))
        text = np.concatenate((stem, fresh)).astype(np.int32)
        texts.append(text)
        split = random.integers(max(1, len(text) - 12), len(text))
        copies = int(random.choice([1, 1, 3]))
        rows.append(Row(Sequence(text[:split], text[split:]), f"game-{index % 4}", index % 3 > 0, copies))
    return rows


def random_pairs(seed, count=12, longest=60):
    """Each rejected reply begins with some of the chosen one: none of it, a part or all."""
    random, pairs = np.random.default_rng(seed), []
    for row in random_rows(seed, count, longest):
        prompt, chosen = row.sequence.prompt, row.sequence.reply
        start = chosen[: random.integers(len(chosen) + 1)]
        rejected = np.concatenate((start, random.integers(6, size=random.integers(1, 9)))).astype(np.int32)
        pairs.append(replace(row, label=None, rejected=Sequence(prompt, rejected)))
    return pairs


def game_records(games=6, turns=5, seed=0):
    """Chat rows whose prompts repeat the rules and a growing transcript."""
    random, records = np.random.default_rng(seed), []
    for game in range(games):
        transcript = ""
        for turn in range(turns):
            transcript += f"{random.integers(1, 8)} suspects {random.integers(1, 8)}. "
            good = (game + turn) % 2 == 0
            records.append(
                {
                    "row_id": f"{game}-{turn}",
                    "group": f"game-{game}",
                    "prompt": [
                        {"role": "system", "content": "Find the wolves."},
                        {"role": "user", "content": f"{transcript}Your vote?"},
                    ],
                    "completion": f"{'vote' if good else 'pass'} {game}{turn}",
                    "label": good,
                    "copies": 1,
                }
            )
    return records


def pair_records(*sizes, **options):
    return [
        record | {"completion": f"vote {record['row_id']}", "rejected": f"pass {index}", "label": None}
        for index, record in enumerate(game_records(*sizes, **options))
    ]


def write_records(path, records, schema=SCHEMA):
    with pa.ipc.new_file(path, schema) as writer:
        writer.write_table(pa.Table.from_pylist(records, schema), max_chunksize=7)
    return path


def write_job_in(parent, name="job", objective="kto", train=None, held_out=None, *, model, **settings):
    """Writes a job and its rows into a folder of their own, and returns the job file."""
    folder = parent / name
    folder.mkdir(exist_ok=True)
    usual = pair_records if objective == "dpo" else game_records
    job = {
        "objective": objective,
        "model": str(model),
        "train": str(write_records(folder / "train.arrow", usual() if train is None else train)),
        "held_out": held_out and str(write_records(folder / "held-out.arrow", held_out)),
        "output": str(folder / "output"),
        "work_dir": str(folder / "work"),
        "settings": {"device": "cpu", "batch_size": 8, "learning_rate": 3e-3} | settings,
    }
    (folder / "job.json").write_text(json.dumps(job))
    return folder / "job.json"


def token_scores(model, sequence, temperature=1):
    """Each reply token's log-probability by the model's own forward pass over that one row."""
    ids = torch.tensor([*sequence.prompt, *sequence.reply])
    scores = (model(input_ids=ids[None], use_cache=False).logits[0, :-1] / temperature).log_softmax(-1)
    return scores.gather(1, ids[1:, None])[-len(sequence.reply) :, 0]


def plain_score(model, sequence):
    return token_scores(model, sequence).double().sum()


def plain_scores(model, objective):
    zero = torch.zeros((), dtype=torch.float64)
    return RowScores(
        torch.stack([plain_score(model, each) for row in objective.rows for each in row.sequences]),
        torch.stack([plain_score(model, extra) if extra else zero for extra in objective.no_grad_sequences]),
    )


def make_objective(name, rows, **settings):
    own = {"desirable_weight": 0.7, "undesirable_weight": 1.0} if name == "kto" else {}
    objective = OBJECTIVES[name]
    return objective(rows, objective.settings_class(**{"batch_size": 1000} | own | settings), CPU.device)


def make_engine(model, budget=GIB, events=None, longest=1024):
    log = events or EventLog()
    engine = Engine(make_scorer(model, longest, CPU, log), CPU, Budget(budget, log))
    assert events or "self-check" not in log.notes(), "A fault must not hide behind the plain path."
    return engine


def take_gradients(model):
    gradients = {name: each.grad for name, each in model.named_parameters() if each.grad is not None}
    model.zero_grad()
    return gradients


def step_on_all(engine, objective):
    """The metrics and gradients of one step over all of the objective's rows."""
    step = Batch.of_all(objective.rows)
    metrics = engine.backward(objective, step)
    return metrics, take_gradients(engine.scorer.model)


def assert_same_tensors(actual, expected, tolerance=1e-4):
    """Within `tolerance` of each tensor's largest entry."""
    assert actual.keys() == expected.keys()
    # Some gradients are zero but for rounding, such as that of a key's bias without rotation.
    floor = 1e-2 * max(tensor.abs().max() for tensor in expected.values())
    assert floor > 0
    for name, tensor in expected.items():
        assert (actual[name] - tensor).abs().max() <= tolerance * max(tensor.abs().max(), floor), name


def run_here(job):
    """Runs a job file in this process, and returns what it said."""
    log = EventLog()
    run(read_job(job), log)
    return log


@contextmanager
def start(*arguments):
    """Starts Python. The half-hour watchdog is only for a deadlock, and far above any machine's need."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        watchdog = threading.Timer(1800, process.terminate)
        watchdog.start()
        try:
            yield process
            process.wait()
        finally:
            watchdog.cancel()
            process.terminate()


def report_of(job):
    return json.loads((job.parent / "output" / "report.json").read_text())


def metrics_of(job):
    return [json.loads(line) for line in (job.parent / "output" / "metrics.jsonl").read_text().splitlines()]


def weights_of(job):
    return load_file(job.parent / "output" / "model.safetensors")


def plain_attention(visibility, queries, keys, values, scale, softcap=None, sinks=None):
    """One dense mask, in fp64."""
    query = np.arange(visibility.queries)[:, None]
    visible = (visibility.first <= query) & (query < visibility.stop)
    if visibility.window:
        visible &= visibility.window.depths[query] < visibility.window.expiry
    group = queries.shape[1] // keys.shape[1]
    keys, values = (each.double().repeat_interleave(group, 1) for each in (keys, values))
    scores = torch.einsum("qhw,khw->hqk", queries.double(), keys) * scale
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    scores = scores.masked_fill(~torch.from_numpy(visible), -1e30)
    weights = scores.softmax(-1) * torch.from_numpy(visible)  # Padding sees nothing.
    if sinks is not None:
        weights = weights * torch.sigmoid(scores.logsumexp(-1, keepdim=True) - sinks[:, None, None])
    return torch.einsum("hqk,khw->qhw", weights, values).to(queries.dtype)

"""`vllm` without a GPU. All is vLLM's own but the engine's core, whose logits come from transformers."""

import asyncio
import traceback
from contextlib import ExitStack
from types import SimpleNamespace

from worker import Worker  # isort: skip

import numpy as np
import torch
from transformers import AutoModelForCausalLM
from vllm.entrypoints.cli.main import main
from vllm.v1.engine import EngineCoreOutput, EngineCoreOutputs, FinishReason
from vllm.v1.engine.core_client import EngineCoreClient
from vllm.v1.outputs import LogprobsLists
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.structured_output.request import get_structured_output_key


class Core:
    engine_ranks_managed = (0,)
    _asleep = False

    def __init__(self, vllm_config, **_):
        self.resources = SimpleNamespace(engine_dead=False, stop_requested=False)
        self._config, self._worker = vllm_config.model_config, Worker(vllm_config)
        self._grammars = StructuredOutputManager(vllm_config)
        self._model = AutoModelForCausalLM.from_pretrained(self._config.model, dtype=torch.float32)
        self._adapters, self._outputs = {}, asyncio.Queue()

    async def get_supported_tasks_async(self):
        return ("generate",)

    async def reset_mm_cache_async(self):
        pass

    async def abort_requests_async(self, _):
        pass

    def shutdown(self, timeout=None):
        pass

    async def add_lora_async(self, request):
        self._adapters[request.lora_int_id] = self._worker.load_adapter(request).loras
        return True

    async def sleep_async(self, level, *_):
        assert level == 1, "The weights would be lost."
        self._asleep = True

    async def wake_up_async(self, _):
        self._asleep = False
        return True

    async def collective_rpc_async(self, method, _timeout, args, kwargs):
        assert not self._asleep
        weights = getattr(self._worker, method)(*args, **kwargs)
        self._model.load_state_dict(
            {name: each.to(self._config.dtype) for name, each in weights.items()}, strict=False
        )

    async def reset_prefix_cache_async(self, *_):
        return True

    async def get_output_async(self):
        return await self._outputs.get()

    async def add_request_async(self, request):
        assert not self._asleep
        with ExitStack() as hooks:
            adapter = self._adapters[request.lora_request.lora_int_id] if request.lora_request else {}
            for name, lora in adapter.items():
                update = lora.scaling * lora.lora_b.float() @ lora.lora_a.float()
                hooks.enter_context(
                    self._model.get_submodule(name).register_forward_hook(
                        lambda _, inputs, output, update=update: output + inputs[0] @ update.T
                    )
                )
            try:
                self._outputs.put_nowait(EngineCoreOutputs(outputs=[self._answer(request)]))
            except Exception:
                traceback.print_exc()  # vLLM answers with a bare 500.
                raise

    @torch.no_grad()
    def _answer(self, request):
        asked, grammar = request.sampling_params, None
        if asked.structured_outputs:
            backend = self._grammars._get_backend(asked.structured_outputs._backend)
            grammar = backend.compile_grammar(
                *get_structured_output_key(asked.structured_outputs), stop_token_ids=asked.all_stop_token_ids
            )
            bits = torch.zeros(1, -(-self._config.get_vocab_size() // 32), dtype=torch.int32)
        random = torch.Generator().manual_seed(asked.seed)
        tokens, logprobs, cache, ending = [], [], None, FinishReason.LENGTH
        while len(tokens) < asked.max_tokens:
            step = self._model(torch.tensor([tokens[-1:] or request.prompt_token_ids]), past_key_values=cache)
            raw, cache = step.logits[0, -1], step.past_key_values
            logits = raw / asked.temperature
            if grammar:
                grammar.fill_bitmask(bits, 0)
                allowed = np.unpackbits(bits.numpy().view(np.uint8), bitorder="little")[: len(logits)]
                logits[allowed == 0] = -torch.inf
            token = int(torch.multinomial(logits.softmax(0), 1, generator=random))
            tokens.append(token)
            reported = logits if self._config.logprobs_mode == "processed_logprobs" else raw
            logprobs.append(float(reported.log_softmax(0)[token]))
            assert not grammar or grammar.accept_tokens(request.request_id, [token])
            if token in asked.all_stop_token_ids:
                ending = FinishReason.STOP
                break
        lists = LogprobsLists(
            np.array(tokens)[:, None], np.array(logprobs)[:, None], np.ones(len(tokens), int)
        )
        return EngineCoreOutput(
            request.request_id, tokens, None if asked.logprobs is None else lists, finish_reason=ending
        )


if __name__ == "__main__":
    EngineCoreClient.make_async_mp_client = Core
    main()

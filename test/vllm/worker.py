"""What a vLLM worker does before it computes: building its model, and loading weights and adapters."""

# ruff: noqa: E402

import os
import tempfile

# The wheel is a CUDA build. Its Python side takes the CPU for its device if it is told to.
os.environ["VLLM_TARGET_DEVICE"] = "cpu"
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
os.environ["VLLM_HOST_IP"] = "127.0.0.1"
assert os.environ.get("VLLM_NO_USAGE_STATS") == "1", "vLLM would report its usage"

import torch
from safetensors.torch import load_file
from vllm.config import set_current_vllm_config
from vllm.distributed import ensure_model_parallel_initialized, init_distributed_environment
from vllm.lora.worker_manager import LRUCacheWorkerLoRAManager
from vllm.model_executor.layers.fused_moe.experts.triton_moe import TritonExperts
from vllm.model_executor.layers.quantization.online.fp8 import Fp8PerTensorOnlineLinearMethod
from vllm.model_executor.model_loader import get_model_loader
from vllm.model_executor.model_loader.reload.inplace import reload_weights
from vllm.model_executor.model_loader.utils import initialize_model
from vllm.platforms import current_platform
from vllm.utils.torch_utils import set_default_torch_dtype

# This would bend a config to the CPU's engine, which is not the one that makto runs.
type(current_platform).check_and_update_config = lambda *_: None
Fp8PerTensorOnlineLinearMethod.process_weights_after_loading = lambda *_: None  # It is a CUDA kernel.
type(current_platform).is_sleep_mode_available = lambda _: True
TritonExperts._supports_current_device = staticmethod(lambda: True)  # They are loaded, and never run.


class Worker:
    def __init__(self, config):
        with set_current_vllm_config(config), set_default_torch_dtype(config.model_config.dtype):
            init_distributed_environment(1, 0, f"file://{tempfile.mkdtemp()}/group", 0, "gloo")
            ensure_model_parallel_initialized(1, 1)
            model = initialize_model(config)
            self._config, self.model = config, model
            get_model_loader(config.load_config).load_weights(model, config.model_config)
            if config.lora_config:
                self._adapters = LRUCacheWorkerLoRAManager(
                    config, torch.device("cpu"), model.embedding_modules
                )
                self._model = self._adapters.create_lora_manager(model, config)

    def reload_weights(self, weights_path):
        """Returns the weights that were published, once vLLM's own model is seen to hold them."""
        with set_current_vllm_config(self._config):
            reload_weights(self._config, self.model, None, weights_path, True)
        saved = load_file(f"{weights_path}/model.safetensors")
        held = dict(self.model.named_parameters())
        # The others are fused, and go by other names.
        compared = [name for name in saved if name in held and "embed" not in name and "lm_head" not in name]
        assert compared and all(torch.equal(held[name], saved[name].to(held[name])) for name in compared)
        return saved

    def load_adapter(self, request):
        """vLLM passes over a weight that it finds no layer for, so this counts what reaches its layers."""
        self._adapters.add_adapter(request)
        saved = load_file(f"{request.lora_path}/adapter_model.safetensors")
        expected = sum(int(tensor.count_nonzero()) for name, tensor in saved.items() if "lora_B" in name)
        manager = self._adapters._adapter_manager
        slot = manager.lora_index_to_id.index(request.lora_int_id)
        placed = sum(
            int(tensor[slot].count_nonzero())
            for layer in manager.modules.values()
            for name, tensors in vars(layer).items()
            if name.endswith("lora_b_stacked")
            and not (name == "lora_b_stacked" and hasattr(layer, "w2_lora_b_stacked"))
            for tensor in tensors
        )
        assert placed == expected > 0, f"{placed} of the adapter's {expected} weights reached a layer"
        return self._adapters._load_adapter(request)

"""Prints the default config of each architecture, with the parameters that transformers and PEFT give it."""

import json
import sys

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM


def counts(architecture):
    config = AutoConfig.for_model(architecture, num_hidden_layers=4, pad_token_id=None)
    if architecture == "ministral":
        config.head_dim = 128  # Its default cannot be built.
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
        parameters = model.num_parameters()
        adapted = get_peft_model(model, LoraConfig(r=1, target_modules="all-linear"))
    return {
        "config": config.to_dict(),
        "parameters": parameters,
        "adapter": adapted.get_nb_trainable_parameters()[0],
    }


print(json.dumps({architecture: counts(architecture) for architecture in sys.argv[1:]}))

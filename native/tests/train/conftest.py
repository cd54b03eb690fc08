from functools import partial

import pytest
import torch

from .support import byte_tokenizer, tiny_model, write_job_in


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tiny_model(tie_word_embeddings=True).save_pretrained(folder)
    byte_tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture
def write_job(tmp_path, model_folder):
    return partial(write_job_in, tmp_path, model=model_folder)


@pytest.fixture
def one_thread():
    """As the processes that tests start have: sums round differently over more."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)

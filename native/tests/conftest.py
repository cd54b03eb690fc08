import gc


def pytest_collection_finish():
    # The trainer collects garbage after running out of memory, which would walk all of PyTorch each time.
    gc.freeze()

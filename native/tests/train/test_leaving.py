"""Checkpoints that do not hold training up, and the one that is saved on SIGTERM."""

import json
import signal
import threading

import psutil
import pytest
import torch
from torch.distributed.checkpoint import CheckpointException, FileSystemWriter

from makto_native.train import checkpoints
from makto_native.train.engine import Engine

from .support import assert_same_tensors, metrics_of, run_here, start, weights_of

ALONE = ("-m", "makto_native.train")
TWO = ("-m", "makto_native.train.launch", "--standalone", "--nproc-per-node", 2, *ALONE)
ALWAYS = 1e-9


def until_step(process, step):
    for event in map(json.loads, process.stdout):
        if (event.get("task"), event.get("done")) == ("train", step):
            return


@pytest.mark.parametrize("command", [ALONE, TWO], ids=["alone", "two ranks"])
def test_sigterm_saves_the_step_under_way_however_often_it_comes(write_job, command):
    job = write_job(epochs=10_000)
    with start(*command, job) as process:
        until_step(process, 3)
        process.terminate()
        process.terminate()
        events = [json.loads(line) for line in process.stdout]
    last = max([3, *(event["done"] for event in events if event.get("task") == "train")])
    assert events[-1] == {
        "event": "left",
        "message": f"Told to stop, so a checkpoint was saved after step {last}.",
    }
    assert [folder.name for folder in job.parent.glob("work/*/step-*")] == [f"step-{last:09d}"]


def test_ranks_do_not_outlive_a_launcher_that_is_killed(write_job):
    with start(*TWO, write_job(epochs=10_000)) as process:
        until_step(process, 1)
        ranks = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGKILL)
        process.stdout.read()  # It ends when they have all let go of it.
    assert len(ranks) == 2


def test_training_goes_on_during_a_write_which_holds_the_step_that_began_it(write_job, monkeypatch):
    slow, usual = write_job("slow", epochs=2, checkpoint_every_s=ALWAYS), write_job("usual", epochs=2)
    write, backward = FileSystemWriter.write_data, Engine.backward
    steps, may_write = [], threading.Event()

    def held_back(*args):
        assert may_write.wait(600), "Training waited for the write."
        return write(*args)

    def counted(*args):
        steps.append(args)
        if len(steps) == 8:
            may_write.set()
        return backward(*args)

    with monkeypatch.context() as patch:
        patch.setattr(FileSystemWriter, "write_data", held_back)
        patch.setattr(Engine, "backward", counted)
        patch.setattr(checkpoints.Checkpoints, "is_writing", property(lambda self: self._writing is not None))
        run_here(slow)
    assert "Resumed after step 1 " in run_here(slow).notes()
    run_here(usual)
    assert metrics_of(slow) == metrics_of(usual)
    assert_same_tensors(weights_of(slow), weights_of(usual), tolerance=0)


def test_without_room_for_a_copy_it_writes_in_the_foreground(write_job, monkeypatch):
    monkeypatch.setattr(checkpoints, "available_memory", lambda: 0)
    monkeypatch.delattr(torch.distributed.checkpoint, "async_save")
    job = write_job(checkpoint_every_s=ALWAYS)
    run_here(job)
    assert "Resumed after step 4" in run_here(job).notes()


def test_a_write_that_fails_in_the_background_stops_the_job(write_job, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(FileSystemWriter, "write_data", full)
    with pytest.raises(CheckpointException, match="No space left"):
        run_here(write_job(checkpoint_every_s=ALWAYS))

"""Inject failures into the training loop."""

import signal
from contextlib import contextmanager

import pytest

from clcl_utils.training.trainer import Trainer


@contextmanager
def run_before_step(step_index=None, action=None):
    """Call `action` once `step_index` steps have run in the block. Yields a list with one entry per completed step."""
    train_step = Trainer._train_step
    completed_steps = []

    def count_step(*arguments):
        if len(completed_steps) == step_index:
            action()
        completed_steps.append(train_step(*arguments))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "_train_step", count_step)
        yield completed_steps


def exit_process():
    raise SystemExit


def send_interrupt():
    signal.raise_signal(signal.SIGINT)


def count_steps():
    return run_before_step()


@contextmanager
def crash_after_steps(step_count):
    with run_before_step(step_count, exit_process), pytest.raises(SystemExit):
        yield

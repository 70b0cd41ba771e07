"""The training loop of both papers."""

import math
import time
from contextlib import nullcontext
from itertools import islice
from typing import Any, NoReturn

import pandas as pd
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import gather_object

from ..encoding.batch import Batch
from .checkpoints import read_checkpoint, write_checkpoint
from .cuda_graphs import CudaGraphStepRunner, EagerStepRunner
from .distributed import broadcast_from_main, get_distributed_state
from .hardware import autocast, get_dtype, get_random_generators
from .interrupts import InterruptGuard, TrainingInterrupted
from .module import StepOutput, TrainingModule
from .progress import print_status, track_progress
from .settings import FitOptions, Settings


def get_learning_rate_factor(step: int, total_steps: int, settings: Settings) -> float:
    """Return the factor of the learning rate at `step`, which counts from 0.

    It rises linearly during the warm-up. Then it is constant or, with `settings.decay`, falls linearly to 0.
    """
    warmup_steps = math.ceil(settings.warmup * total_steps)
    if step < warmup_steps:
        return (step + 1) / warmup_steps
    if not settings.decay:
        return 1.0
    return (total_steps - step) / max(1, total_steps - warmup_steps)


class Trainer:
    """Trains a module in place, with checkpoints, mixed precision and several processes.

    Args:
        module: The training method.
        settings: Provides the optimizer's settings and the precision.
        options: The options of `fit`.
        run_name: Name of the run in an experiment tracker.

    Attributes:
        history: One record per epoch.
        steps: One record per step.

    Raises:
        ValueError: The module has no trainable parameter.
    """

    def __init__(self, module: TrainingModule, settings: Settings, options: FitOptions, run_name: str) -> None:
        self.module = module
        self.settings = settings
        self.options = options
        self.run_name = run_name
        self.parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        if not self.parameters:
            raise ValueError("The model has no trainable parameters. Lower `frozen_layers`.")
        # A checkpoint stores these by position, so the registration order of modules is part of its format.
        self.trainable_tensors = [*self.parameters, *module.buffers()]
        self.best_tensors: list[torch.Tensor] = []  # empty while the latest weights are the ones to keep
        self.history: list[dict[str, Any]] = []
        self.steps: list[dict[str, float]] = []
        self.resumed_seconds = 0.0  # training time before the checkpoint that this run resumes
        self._start_time = time.perf_counter()
        self._checkpoint_time = self._start_time
        self._interrupts = InterruptGuard()

        state = get_distributed_state()
        device = state.device
        is_packed = module.network.encoder.is_packed
        self.accelerator = Accelerator(
            cpu=device.type == "cpu",
            log_with=options.log_with,
            project_dir=options.log_dir.expanduser(),
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=not is_packed)],
        )
        # Accelerate's precision is process-wide, and other code in this kernel may have set it.
        self.accelerator.native_amp = False
        self.accelerator.scaler = None
        self.scaler = torch.amp.GradScaler(device.type, enabled=get_dtype(settings.precision, device) == torch.float16)
        self.optimizer = self._build_optimizer(device)
        self._wrapped_module = self.accelerator.prepare_model(module)

        can_capture = device.type == "cuda" and state.num_processes == 1 and is_packed and module.supports_cuda_graphs
        runner_class = CudaGraphStepRunner if options.cuda_graphs and can_capture else EagerStepRunner
        self.step_runner = runner_class(self._forward, self._backward, self.optimizer, device)

    def _build_optimizer(self, device: torch.device) -> torch.optim.Optimizer:
        matrices = [parameter for parameter in self.parameters if parameter.ndim > 1]
        vectors = [parameter for parameter in self.parameters if parameter.ndim <= 1]
        groups = [
            {"params": matrices, "weight_decay": self.settings.weight_decay},
            {"params": vectors, "weight_decay": 0.0},
        ]
        return torch.optim.AdamW(groups, lr=0.0, fused=device.type in ("cpu", "cuda"))

    def train(self) -> None:
        """Train to the end, starting from the checkpoint in `options.checkpoints` if there is one.

        Raises:
            TrainingInterrupted: The user interrupted training. The checkpoint is up to date.
            FloatingPointError: The loss is not finite.
        """
        self._start_trackers()
        self._resume_from_checkpoint()
        with self._interrupts.defer():
            for epoch in range(len(self.history) + 1, self.module.schedule.epochs + 1):
                self._train_epoch(epoch)
                self._evaluate_epoch(epoch)
            self._save_checkpoint()  # Scoring and saving the model may still fail or be interrupted.
            if broadcast_from_main(self._interrupts.is_requested):
                self._stop()

    def _train_epoch(self, epoch: int) -> None:
        schedule = self.module.schedule
        completed_steps = len(self.steps) - (epoch - 1) * schedule.steps_per_epoch
        step_count = min(schedule.steps_per_epoch - completed_steps, schedule.total_steps - len(self.steps))
        samples = islice(self.module.iterate_samples(epoch, completed_steps), step_count)
        self._wrapped_module.train()
        for sample in track_progress(samples, f"epoch {epoch} of {schedule.epochs}", step_count):
            # The main process decides, because rounding on GPUs can change a ranking in one process only.
            self._train_step(broadcast_from_main(sample), epoch)
            is_checkpoint_due = time.perf_counter() - self._checkpoint_time >= self.options.checkpoint_seconds
            is_checkpoint_due, should_stop = broadcast_from_main((is_checkpoint_due, self._interrupts.is_requested))
            if should_stop:
                self._stop()
            if is_checkpoint_due:
                self._save_checkpoint()

    def _train_step(self, sample: Any, epoch: int) -> None:
        schedule = self.module.schedule
        factor = get_learning_rate_factor(len(self.steps), schedule.total_steps, self.settings)
        self.step_runner.set_learning_rate(schedule.learning_rate * factor)
        step = len(self.steps) + 1

        output = self.step_runner.run_forward(self.module.collate_batch(sample))
        # The outputs are read before the backward pass, so that the host collates the next batch during it.
        losses = {name: loss.item() for name, loss in output.losses.items()}
        difficulty_scores = output.difficulty_scores.cpu().numpy()
        if not math.isfinite(sum(losses.values())):
            raise FloatingPointError(
                f"The loss is not finite at step {step}. Lower `learning_rate`, or set `precision='fp32'`."
            )
        self.step_runner.run_backward(output)

        self.module.on_step_end(sample, difficulty_scores, epoch, step)
        self.steps.append({"step": step, "epoch": epoch, **losses})
        self.accelerator.log(losses, step)

    def _forward(self, batch: Batch) -> StepOutput:
        with autocast(self.settings.precision):
            return self._wrapped_module(batch)

    def _backward(self, output: StepOutput) -> None:
        loss = torch.stack(list(output.losses.values())).sum()
        self.accelerator.backward(self.scaler.scale(loss))
        if self.settings.clip:
            self.scaler.unscale_(self.optimizer)
            self.accelerator.clip_grad_norm_(self.parameters, self.settings.clip)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()

    def _evaluate_epoch(self, epoch: int) -> None:
        self._wrapped_module.eval()
        # Evaluation is repeated after a resume, so a single process may abandon it. Several must stay in lockstep.
        is_distributed = get_distributed_state().num_processes > 1
        try:
            with nullcontext() if is_distributed else self._interrupts.allow():
                metrics = self.module.on_epoch_end(epoch)
        except KeyboardInterrupt:
            self._stop()
        self._append_epoch_metrics(epoch, metrics)
        self.accelerator.log(metrics, len(self.steps))
        if self._get_best_epoch() is self.history[-1]:
            may_be_restored = metrics and epoch < self.module.schedule.epochs
            self.best_tensors = [tensor.detach().clone() for tensor in self.trainable_tensors if may_be_restored]

    def _append_epoch_metrics(self, epoch: int, metrics: dict[str, float]) -> None:
        epoch_steps = pd.DataFrame([step for step in self.steps if step["epoch"] == epoch])
        mean_losses = epoch_steps.drop(columns=["step", "epoch"]).mean().to_dict()
        seconds = self.get_elapsed_seconds() - sum(record["seconds"] for record in self.history)
        self.history.append({"epoch": epoch, **mean_losses, **metrics, "seconds": seconds})

    def _get_best_epoch(self) -> dict[str, Any]:
        return max(reversed(self.history), key=lambda record: record.get("dev_score", -1))

    def _stop(self) -> NoReturn:
        message = f"Training stopped after step {len(self.steps)} of {self.module.schedule.total_steps}."
        if self._save_checkpoint():
            message += " A checkpoint is saved: run it again to resume."
        raise TrainingInterrupted(message) from None

    def finish(self) -> pd.DataFrame:
        """Restore the weights of the best epoch, and close the trackers.

        Returns:
            One row per epoch. `kept` marks the restored one. An interrupted epoch has no dev score.
        """
        if self.steps[-1]["epoch"] > len(self.history):
            self._append_epoch_metrics(len(self.history) + 1, {})
        if self.best_tensors:
            self._load_tensors(self.best_tensors)
        self.optimizer.zero_grad()
        for tracker in self.accelerator.trackers:
            tracker.finish()
        del self.step_runner  # It refers back to this trainer, and a cycle would delay the release of GPU memory.
        best_epoch = self._get_best_epoch()
        return pd.DataFrame([{**record, "kept": record is best_epoch} for record in self.history])

    def get_elapsed_seconds(self) -> float:
        """Return the training time, including that before a resume."""
        return self.resumed_seconds + time.perf_counter() - self._start_time

    def state_dict(self) -> dict[str, Any]:
        """Return the content of a checkpoint, with the keys of format 1. Every process must call this."""
        rng_states = [generator.get_rng_state() for generator in get_random_generators()]
        return {
            "learnt": self.trainable_tensors,
            "best": self.best_tensors,
            "history": self.history,
            "steps": self.steps,
            "adam": self.optimizer.state_dict()["state"],
            "scaler": self.scaler.state_dict(),
            "random": gather_object([rng_states]),
            "task": self.module.training_state_dict(),
            "seconds": self.get_elapsed_seconds(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`, which may be from another device or number of processes."""
        self._load_tensors(state["learnt"])
        self.best_tensors = state["best"]
        self.history = state["history"]
        self.steps = state["steps"]
        moments = {int(index): values for index, values in state["adam"].items()}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
        self.scaler.load_state_dict(state["scaler"])
        rank = get_distributed_state().process_index
        if rank < len(state["random"]):
            for generator, rng_state in zip(get_random_generators(), state["random"][rank], strict=False):
                generator.set_rng_state(rng_state)
        self.module.load_training_state_dict(state["task"])
        self.resumed_seconds = state["seconds"]

    def _load_tensors(self, values: list[torch.Tensor]) -> None:
        for tensor, value in zip(self.trainable_tensors, values, strict=True):
            tensor.detach().copy_(value)

    def _save_checkpoint(self) -> bool:
        """Return whether this process has written a checkpoint."""
        is_saved = False
        if self.options.checkpoints:
            state = self.state_dict()
            is_saved = get_distributed_state().is_main_process and write_checkpoint(self.options.checkpoints, state)
        self._checkpoint_time = time.perf_counter()
        return is_saved

    def _resume_from_checkpoint(self) -> None:
        if not self.options.checkpoints:
            return
        is_main_process = get_distributed_state().is_main_process
        state = broadcast_from_main(read_checkpoint(self.options.checkpoints) if is_main_process else None)
        if state:
            self.load_state_dict(state)
            print_status(f"Resuming from a checkpoint at step {len(self.steps)} of {self.module.schedule.total_steps}.")

    def _start_trackers(self) -> None:
        self.accelerator.init_trackers(self.run_name, self.settings.to_json_dict())
        if self.options.log_with and get_distributed_state().is_main_process and not self.accelerator.trackers:
            raise ValueError(f"The tracker {self.options.log_with!r} is not installed. Install it with pip.")

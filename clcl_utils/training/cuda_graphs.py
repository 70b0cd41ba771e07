"""Run training steps eagerly, or replay them as CUDA graphs. An eager step on a GPU is bound by kernel launches."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..encoding.batch import AttentionLayout, Batch, PackedTokens
from ..encoding.packing import pack_passages, round_up
from .module import StepOutput

# The fraction by which a size exceeds what a batch needed when the size last grew.
TOKEN_HEADROOM = 0.15  # for the sizes that the arithmetic is proportional to
INDEX_HEADROOM = 0.5


class StaticShapePadding:
    """Pads batches to sizes that only grow, so that their shapes soon stop changing.

    A boolean mask is padded with False, and every other tensor by repeating its entries. Tensors of equal length get
    equal padded lengths.
    """

    def __init__(self) -> None:
        self._sizes: dict[str, int] = {}

    def _get_size(self, name: str, required_size: int, headroom: float) -> int:
        if required_size > self._sizes.get(name, -1):
            self._sizes[name] = round_up(required_size * (1 + headroom))
        return self._sizes[name]

    def pad[BatchType: Batch](self, batch: BatchType, path: str = "") -> BatchType:
        """Return a padded copy of a batch on the host. `path` identifies a nested batch."""
        headroom = TOKEN_HEADROOM if isinstance(batch, PackedTokens) else INDEX_HEADROOM

        def pad_field(name: str, value: Any) -> Any:
            name = f"{path}.{name}"
            if isinstance(value, AttentionLayout):
                return self._pad_layout(value, name)
            if isinstance(value, Batch):
                return self.pad(value, name)
            padded = np.resize(value.numpy(), self._get_size(name, len(value), headroom))
            if value.dtype == torch.bool:
                padded[len(value) :] = False
            return padded

        return batch.map_fields(pad_field)

    def _pad_layout(self, layout: AttentionLayout, name: str) -> AttentionLayout:
        """Add empty rows. The padding tokens get unused slots, which no passage attends to."""
        segment_ids = layout.segment_ids.numpy()
        width = self._get_size(f"{name}.width", segment_ids.shape[1], headroom=0)
        if width != segment_ids.shape[1]:
            layout = pack_passages(np.bincount(segment_ids[segment_ids >= 0]), width)
        packed_indices = layout.packed_indices.numpy()
        slot_count = self._get_size(f"{name}.slots at width {width}", layout.segment_ids.numel() + 1, TOKEN_HEADROOM)
        padded_segment_ids = np.full((-(-slot_count // width), width), -1)
        padded_segment_ids[: len(layout.segment_ids)] = layout.segment_ids.numpy()

        token_count = self._get_size(f"{name}.tokens", len(packed_indices), TOKEN_HEADROOM)
        unused_slots = np.resize(np.flatnonzero(padded_segment_ids < 0), token_count - len(packed_indices))
        return AttentionLayout(np.concatenate([packed_indices, unused_slots]), padded_segment_ids)


class EagerStepRunner:
    """Runs the two halves of a training step.

    Args:
        forward: Computes the losses of a batch that is on `device`.
        backward: Runs the backward pass and the optimizer.
        optimizer: The optimizer that `backward` uses.
        device: The device of the model.
    """

    def __init__(
        self,
        forward: Callable[[Batch], StepOutput],
        backward: Callable[[StepOutput], None],
        optimizer: torch.optim.Optimizer,
        device: torch.device,
    ) -> None:
        self.forward = forward
        self.backward = backward
        self.optimizer = optimizer
        self.device = device

    def set_learning_rate(self, learning_rate: float) -> None:
        """Set the learning rate of the next step."""
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate

    def run_forward(self, batch: Batch) -> StepOutput:
        """Move a batch from the host to the device, and compute its losses."""
        return self.forward(batch.to(self.device))

    def run_backward(self, output: StepOutput) -> None:
        """Update the weights from the result of `run_forward`."""
        self.backward(output)


class CudaGraphStepRunner(EagerStepRunner):
    """Replays each half of a step as a CUDA graph.

    The first step with new shapes runs eagerly, which warms up its kernels. The second is captured.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._padding = StaticShapePadding()
        self._shapes: list[torch.Size] = []
        self._graphs: list[torch.cuda.CUDAGraph] = []
        self._learning_rate = torch.zeros((), device=self.device)  # A graph would keep a Python float constant.

    def set_learning_rate(self, learning_rate: float) -> None:
        self._learning_rate.fill_(learning_rate)
        for group in self.optimizer.param_groups:
            group["lr"] = self._learning_rate

    def run_forward(self, batch: Batch) -> StepOutput:
        batch = self._padding.pad(batch)
        shapes = [tensor.shape for tensor in batch.iterate_tensors()]
        if shapes != self._shapes:
            self._shapes = shapes
            self._graphs = []
            return super().run_forward(batch)
        if not self._graphs:
            self._capture(batch)
        for static_tensor, tensor in zip(self._static_batch.iterate_tensors(), batch.iterate_tensors(), strict=True):
            static_tensor.copy_(tensor, non_blocking=True)
        self._graphs[0].replay()
        return self._static_output

    def run_backward(self, output: StepOutput) -> None:
        if self._graphs:
            self._graphs[1].replay()
        else:
            super().run_backward(output)

    def _set_capturable(self, is_capturable: bool) -> None:
        """AdamW requires this flag during a capture, and warns about it in an eager step."""
        for group in self.optimizer.param_groups:
            group["capturable"] = is_capturable

    def _capture(self, batch: Batch) -> None:
        self._static_batch = batch.to(self.device)
        forward_graph = torch.cuda.CUDAGraph()
        backward_graph = torch.cuda.CUDAGraph()
        memory_pool = torch.cuda.graph_pool_handle()
        self._set_capturable(True)
        with torch.cuda.graph(forward_graph, memory_pool, capture_error_mode="thread_local"):
            output = self.forward(self._static_batch)
        with torch.cuda.graph(backward_graph, memory_pool, capture_error_mode="thread_local"):
            self.backward(output)
        self._set_capturable(False)
        losses = {name: loss.detach() for name, loss in output.losses.items()}
        self._static_output = StepOutput(losses, output.difficulty_scores)
        self._graphs = [forward_graph, backward_graph]

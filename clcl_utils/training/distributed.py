"""Data-parallel training of one model.

Every process runs the same module on the same batches, so the order, the difficulty scores and the memory bank are
global by construction. Only the encoder's work is divided. Its pooled vectors are gathered before the head.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, reduce
from filelock import Timeout

from ..io.atomic import get_file_lock

LOCK_POLL_SECONDS = 1.0


def get_distributed_state() -> Any:
    """Return Accelerate's state of this process, with `device`, `process_index` and `num_processes`."""
    use_cpu = os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true")
    return PartialState(cpu=use_cpu or not torch.accelerator.is_available())


def broadcast_from_main[Value](value: Value) -> Value:
    """Return the `value` of the main process in every process."""
    if get_distributed_state().num_processes == 1:
        return value
    return broadcast_object_list([value])[0]


@contextmanager
def lock_in_main_process(path: Path) -> Iterator[None]:
    """Hold the file lock of `path` in the main process, while all processes run the `with` block.

    The main process polls and broadcasts the outcome, because a collective that waits for a lock would time out.
    """
    lock = get_file_lock(path) if get_distributed_state().is_main_process else None
    is_acquired = False
    try:
        while not broadcast_from_main(is_acquired):
            if lock is not None:
                with suppress(Timeout):
                    lock.acquire(timeout=LOCK_POLL_SECONDS)
                    is_acquired = True
        yield
    finally:
        if lock is not None and is_acquired:
            lock.release()


def assign_rows_to_rank(
    passage_indices: np.ndarray, passage_lengths: np.ndarray, rank: int, process_count: int
) -> np.ndarray:
    """Select the rows of a batch that one process encodes.

    The passages are assigned round-robin from the longest to the shortest, which balances the token counts. All rows
    of a passage get the same rank.

    Args:
        passage_indices: [row_count] index of each row's passage in `passage_lengths`.
        passage_lengths: [passage_count] token counts.
        rank: Index of the process.
        process_count: Number of processes.

    Returns:
        [row_count] boolean mask.
    """
    passages, row_to_passage = np.unique(passage_indices, return_inverse=True)
    length_ranks = np.argsort(np.argsort(-passage_lengths[passages], kind="stable"))
    return length_ranks[row_to_passage] % process_count == rank


def all_gather_with_gradient(pooled: dict[str, torch.Tensor], rank_mask: torch.Tensor) -> dict[str, torch.Tensor]:
    """Gather the pooled vectors of all processes. Gradients flow into this process's rows.

    Args:
        pooled: [local_row_count, size] for each pooling.
        rank_mask: [row_count] rows that this process has encoded.

    Returns:
        [row_count, size] for each pooling.
    """
    process_count = get_distributed_state().num_processes
    local_rows = rank_mask.nonzero()[:, 0]
    local_vectors = torch.cat(list(pooled.values()), dim=1)[: len(local_rows)]
    if local_vectors.requires_grad:  # DistributedDataParallel averages the gradients, but these must be summed.
        local_vectors.register_hook(lambda gradient: gradient * process_count)
    zeros = local_vectors.new_zeros(len(rank_mask), local_vectors.shape[1])
    gathered_vectors = reduce(zeros.index_copy(0, local_rows, local_vectors.detach()), "sum")
    gathered_vectors = gathered_vectors.index_copy(0, local_rows, local_vectors)
    sizes = [vectors.shape[1] for vectors in pooled.values()]
    return dict(zip(pooled, gathered_vectors.split(sizes, dim=1), strict=True))

"""The one training loop: seeded, resumable, on Accelerate, keeping the best epoch.

What is validated and kept is a running average of the weights, which is steadier than the last
step's.
"""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

import torch
from accelerate import Accelerator, PartialState
from accelerate.utils import DistributedDataParallelKwargs, broadcast_object_list, set_seed
from torch import Tensor, nn
from tqdm import tqdm

from wvl.files import atomic_write
from wvl.model.checkpoint import Weights, trained_weights

Item = TypeVar("Item")
SAVE_SECONDS = 60
WARM_UP = 0.06  # of the run


@dataclass(frozen=True)
class Schedule:
    epochs: int
    rate: float
    seed: int = 0
    average: float = 0.995  # how much of the running average a step keeps
    weight_decay: float = 0.01
    batch: int = 32  # in each process
    from_trained: bool = False  # the starting weights stay unless an epoch beats them

    def batches(self, items: list[Item]) -> list[list[Item]]:
        return [items[at : at + self.batch] for at in range(0, len(items), self.batch)]


def set_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """For each post, minus the log of the probability summed over the classes that it allows."""
    return logits.logsumexp(-1) - logits.masked_fill(~allowed, -torch.inf).logsumexp(-1)


def fit(
    task: nn.Module,
    batches: Callable[[random.Random], Sequence[Any]],
    validate: Callable[[], dict[str, float]],
    schedule: Schedule,
    folder: Path,
) -> None:
    """Train `task`, whose forward gives a batch's loss, and leave it with its best weights.

    `batches` draws one epoch. The best epoch has the highest `score` from `validate`. State is
    saved in `folder`, and a second call goes on from it. With several processes, each takes
    its own batch at every step.
    """
    # A batch may lack a modality, whose weights then get no gradient.
    sharing = DistributedDataParallelKwargs(find_unused_parameters=True)
    accelerator = Accelerator(cpu=PartialState().device.type == "cpu", kwargs_handlers=[sharing])
    main, processes = accelerator.is_main_process, accelerator.num_processes
    trained = [w for w in task.parameters() if w.requires_grad]
    groups = [
        {"params": [w for w in trained if w.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [w for w in trained if w.ndim <= 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    model, optimizer = accelerator.prepare(task, optimizer)
    weights = trained_weights(task)
    state: dict[str, Any] = {"step": 0, "history": [], "average": _copy(weights)}
    file = folder / "state.pt"
    stored = (
        torch.load(file, map_location="cpu", weights_only=True) if main and file.exists() else {}
    )
    state |= broadcast_object_list([stored])[0]
    state["average"] = {name: w.to(accelerator.device) for name, w in state["average"].items()}
    if "optimizer" in state and len(state["history"]) < schedule.epochs:
        task.load_state_dict(state["weights"], strict=False)
        optimizer.load_state_dict(state["optimizer"])

    def validated() -> dict[str, float]:
        task.eval()
        with torch.no_grad():
            return validate()

    if schedule.from_trained and "best" not in state:
        state |= {"best": _copy(weights), "start": validated()["score"]}

    def save() -> float:
        if not main:
            return monotonic()
        now = {"weights": weights, "optimizer": optimizer.state_dict()}
        with atomic_write(file) as part:
            torch.save(state | now, part)
        (folder / "history.json").write_text(json.dumps(state["history"], indent=1))
        return monotonic()

    saved = monotonic()
    for epoch in range(len(state["history"]), schedule.epochs):
        drawn = batches(random.Random(f"{schedule.seed}/{epoch}"))
        # Every process must take as many steps, so the last few batches may come twice.
        rounded = range(accelerator.process_index, len(drawn) + -len(drawn) % processes, processes)
        drawn = [drawn[at % len(drawn)] for at in rounded]
        name = f"{folder.name}, epoch {epoch + 1} of {schedule.epochs}"
        task.train()
        for step in tqdm(range(state["step"], len(drawn)), name, mininterval=2, disable=not main):
            done = (epoch + (step + 0.5) / len(drawn)) / schedule.epochs
            for group in optimizer.param_groups:
                group["lr"] = schedule.rate * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
            set_seed(schedule.seed * 1_000_003 + epoch * 10_007 + step)
            accelerator.backward(model(drawn[step]))
            accelerator.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            keep = min(schedule.average, 1 - 9 / (10 + epoch * len(drawn) + step))
            for key, weight in weights.items():
                state["average"][key].lerp_(weight, 1 - keep)
            state["step"] = step + 1
            if monotonic() - saved > SAVE_SECONDS:
                saved = save()

        last = _copy(weights)
        task.load_state_dict(state["average"], strict=False)
        scores = validated()
        task.load_state_dict(last, strict=False)
        if main:
            tqdm.write(f"{name}: " + ", ".join(f"{k} {value:.3f}" for k, value in scores.items()))
        earlier = [state.get("start", -torch.inf), *(one["score"] for one in state["history"])]
        if scores["score"] >= max(earlier):
            state["best"] = _copy(state["average"])
        state["history"].append(scores)
        state["step"] = 0
        saved = save()
    task.load_state_dict(state["best"], strict=False)
    task.eval()


def _copy(weights: Weights) -> Weights:
    return {name: weight.clone() for name, weight in weights.items()}

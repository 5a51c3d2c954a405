"""The one training loop: seeded, resumable, on Accelerate, keeping the best epoch.

What is validated and kept is an exponential moving average (EMA) of the weights, which is steadier
than the last step's.
"""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs, broadcast_object_list, set_seed
from torch import Tensor, nn
from torch.optim.lr_scheduler import OneCycleLR
from torch.optim.swa_utils import AveragedModel
from tqdm import tqdm

from wvl.files import atomic_write

Item = TypeVar("Item")
Batches = Callable[[int, random.Random], Sequence[Any]]  # of the epoch with this number
SAVE_SECONDS = 60
WARM_UP = 0.06  # of the run
MIN_STEPS = 50  # the schedule of a shorter run is stretched, so that its warm-up has steps in it
MAX_GRADIENT_NORM = 1.0
EMA_WARM_UP = 10  # steps; until well past them, the EMA forgets faster


@dataclass(frozen=True)
class Schedule:
    epochs: int
    rate: float
    seed: int = 0
    ema_decay: float = 0.995
    weight_decay: float = 0.01
    batch: int = 32  # in each process
    from_trained: bool = False  # the starting weights stay unless an epoch beats them

    def batches(self, items: list[Item]) -> list[list[Item]]:
        return [items[at : at + self.batch] for at in range(0, len(items), self.batch)]


@dataclass
class _Progress:
    step: int = 0  # within the epoch
    history: list[dict[str, float]] = field(default_factory=list)  # each epoch's validation
    best_score: float = -torch.inf
    best: list[Tensor] = field(default_factory=list)  # the weights that had it


def set_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """For each post, minus the log of the probability summed over the classes that it allows."""
    return logits.logsumexp(-1) - logits.masked_fill(~allowed, -torch.inf).logsumexp(-1)


def fit(
    task: nn.Module,
    batches: Batches,
    validate: Callable[[], dict[str, float]],
    schedule: Schedule,
    folder: Path,
    device: torch.device,
) -> None:
    """Train `task`, whose forward gives a batch's loss, and leave it with its best weights.

    The best epoch has the highest `score` from `validate`. State is saved in `folder`, and a second
    call goes on from it. With several processes, each takes its own batch at every step.
    """
    _Trainer(task, batches, validate, schedule, folder, device).run()


@dataclass
class _Trainer:
    task: nn.Module
    batches: Batches
    validate: Callable[[], dict[str, float]]
    schedule: Schedule
    folder: Path
    device: torch.device

    def __post_init__(self) -> None:
        task, schedule, device = self.task.to(self.device), self.schedule, self.device
        # A batch may lack a modality, whose weights then get no gradient.
        sharing = DistributedDataParallelKwargs(find_unused_parameters=True)
        self.accelerator = Accelerator(
            cpu=device.type != "cuda", device_placement=False, kwargs_handlers=[sharing]
        )
        self.weights = nn.ParameterList(w for w in task.parameters() if w.requires_grad)
        matrices = [weight for weight in self.weights if weight.ndim > 1]
        vectors = [weight for weight in self.weights if weight.ndim <= 1]
        groups: list[dict[str, Any]] = [
            {"params": matrices, "weight_decay": schedule.weight_decay},
            {"params": vectors, "weight_decay": 0},
        ]
        self.optimizer = torch.optim.AdamW(groups, fused=True)
        self.model = self.accelerator.prepare_model(task)
        self.ema = AveragedModel(self.weights, avg_fn=self._average)
        self.first_epoch = self._own_batches(0)
        self.scheduler = OneCycleLR(
            self.optimizer,
            schedule.rate,
            total_steps=max(MIN_STEPS, schedule.epochs * len(self.first_epoch)),
            pct_start=WARM_UP,
            anneal_strategy="linear",
            cycle_momentum=False,
        )
        self.progress = _Progress()
        self.saved_at = monotonic()

    def run(self) -> None:
        self._resume()
        if self.schedule.from_trained and not self.progress.best:
            self._validate(self.weights)
        for epoch in range(len(self.progress.history), self.schedule.epochs):
            name = f"{self.folder.name}, epoch {epoch + 1} of {self.schedule.epochs}"
            self._train_epoch(epoch, name)
            scores = self._validate(self.ema.module)
            if self.accelerator.is_main_process:
                tqdm.write(f"{name}: " + ", ".join(f"{k} {x:.3f}" for k, x in scores.items()))
            self.progress.history.append(scores)
            self.progress.step = 0
            self._save()
        self._set_weights(self.progress.best)
        self.task.eval()

    def _train_epoch(self, epoch: int, name: str) -> None:
        batches = self._own_batches(epoch) if epoch else self.first_epoch
        steps = range(self.progress.step, len(batches))
        self.task.train()
        for step in tqdm(steps, name, mininterval=2, disable=not self.accelerator.is_main_process):
            set_seed(hash((self.schedule.seed, epoch, step)) % 2**32)
            self.accelerator.backward(self.model(batches[step]))
            nn.utils.clip_grad_norm_(self.weights, MAX_GRADIENT_NORM)
            self.optimizer.step()
            self.optimizer.zero_grad()
            # A later epoch may have a few more batches than the first.
            if self.scheduler.last_epoch + 1 < self.scheduler.total_steps:
                self.scheduler.step()
            self.ema.update_parameters(self.weights)
            self.progress.step = step + 1
            if monotonic() - self.saved_at > SAVE_SECONDS:
                self._save()

    def _own_batches(self, epoch: int) -> list[Any]:
        """Every process must take as many steps, so the first few batches may come twice."""
        drawn = self.batches(epoch, random.Random(f"{self.schedule.seed}/{epoch}"))
        processes = self.accelerator.num_processes
        padded = len(drawn) + -len(drawn) % processes
        own = range(self.accelerator.process_index, padded, processes)
        return [drawn[at % len(drawn)] for at in own]

    def _average(self, average: Tensor, weight: Tensor, steps: Tensor | int) -> Tensor:
        decay = min(self.schedule.ema_decay, (1 + int(steps)) / (EMA_WARM_UP + int(steps)))
        return average.lerp(weight, 1 - decay)

    @torch.no_grad()
    def _validate(self, candidate: nn.Module) -> dict[str, float]:
        """Score the task with these weights, and keep them if they are the best so far."""
        current = [weight.clone() for weight in self.weights]
        tried = [weight.clone() for weight in candidate.parameters()]
        self._set_weights(tried)
        self.task.eval()
        scores = self.validate()
        self._set_weights(current)
        if scores["score"] >= self.progress.best_score or not self.progress.best:
            self.progress.best_score, self.progress.best = scores["score"], tried
        return scores

    @torch.no_grad()
    def _set_weights(self, values: Sequence[Tensor]) -> None:
        for weight, value in zip(self.weights, values, strict=True):
            weight.copy_(value)

    def _stateful(self) -> dict[str, Any]:
        return {
            "weights": self.weights,
            "ema": self.ema,
            "optimizer": self.optimizer,
            "scheduler": self.scheduler,
        }

    def _save(self) -> None:
        self.saved_at = monotonic()
        if not self.accelerator.is_main_process:
            return
        state = {name: part.state_dict() for name, part in self._stateful().items()}
        with atomic_write(self.folder / "state.pt") as part:
            torch.save(state | {"progress": vars(self.progress)}, part)
        (self.folder / "history.json").write_text(json.dumps(self.progress.history, indent=1))

    def _resume(self) -> None:
        file, state = self.folder / "state.pt", None
        if self.accelerator.is_main_process and file.exists():
            state = torch.load(file, map_location="cpu", weights_only=True)
        (state,) = broadcast_object_list([state])
        if state:
            self.progress = _Progress(**state["progress"])
            for name, part in self._stateful().items():
                part.load_state_dict(state[name])

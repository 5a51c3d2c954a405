"""Fitting some outputs of a linear layer by regression, on inputs [examples, width]."""

from collections.abc import Sequence

import torch
from sklearn.linear_model import LogisticRegression, Ridge
from torch import Tensor, nn

ITERATIONS = 1000


def fit_ridge(
    layer: nn.Linear, outputs: int | slice, inputs: Tensor, targets: Tensor, penalty: float
) -> None:
    model = Ridge(penalty).fit(inputs.numpy(), targets.numpy())
    layer.weight[outputs] = torch.tensor(model.coef_)
    layer.bias[outputs] = torch.tensor(model.intercept_)


def fit_logistic(
    layer: nn.Linear, output: int, inputs: Tensor, targets: Sequence[bool], penalty: float
) -> None:
    model = LogisticRegression(C=1 / penalty, max_iter=ITERATIONS).fit(inputs.numpy(), targets)
    layer.weight[output] = torch.tensor(model.coef_[0])
    layer.bias[output] = float(model.intercept_[0])

"""Fused Adam with gradient clipping.

It calls torch's functional form, since the class imports the compiler, which takes seconds.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from common.specs import Arrays


def _laid_out_like(weights: Tensor, gradient: Tensor) -> Tensor:
    """The fused kernel walks both through memory in step, whatever their axes' order."""
    if gradient.stride() == weights.stride():
        return gradient
    return torch.empty_like(weights).copy_(gradient)


def gradients(loss: Tensor, parameters: list[Tensor]) -> list[Tensor]:
    return list(torch.autograd.grad(loss, parameters, materialize_grads=True))


class Adam:
    def __init__(
        self,
        network: nn.Module,
        max_gradient_norm: float,
        differentiate: Callable[[Tensor, list[Tensor]], list[Tensor]] = gradients,
    ) -> None:
        self._differentiate = differentiate
        trained = {name: one for name, one in network.named_parameters() if one.requires_grad}
        self._names = list(trained)
        self._parameters: list[Tensor] = list(trained.values())
        self._max_norm = max_gradient_norm
        self._state = {
            "step": [weights.new_zeros(()) for weights in self._parameters],
            "exp_avg": [torch.zeros_like(weights) for weights in self._parameters],
            "exp_avg_sq": [torch.zeros_like(weights) for weights in self._parameters],
        }

    def minimize(self, loss: Tensor, rate: float | Tensor) -> None:
        gradients = self._differentiate(loss, self._parameters)
        if self._max_norm:
            norm = torch.stack(torch._foreach_norm(gradients)).norm()
            # Not in place, as Adam's `grad_scale` is: two parameters can share one gradient.
            gradients = list(torch._foreach_div(gradients, (norm / self._max_norm).clamp(min=1)))
        with torch.no_grad():
            adam(
                self._parameters,
                list(map(_laid_out_like, self._parameters, gradients, strict=True)),
                self._state["exp_avg"],
                self._state["exp_avg_sq"],
                [],
                self._state["step"],
                fused=True,
                capturable=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )

    def save(self) -> Arrays:
        return {
            f"{name}:{key}": tensor.cpu().numpy().copy()
            for key, tensors in self._state.items()
            for name, tensor in zip(self._names, tensors, strict=True)
        }

    def restore(self, arrays: Arrays) -> None:
        for label, array in arrays.items():
            name, key = label.split(":")
            self._state[key][self._names.index(name)].copy_(torch.tensor(array))

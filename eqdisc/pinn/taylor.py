"""Truncated Taylor series in several variables, pushed through an activation.

A series is a stacked tensor with a channel for each multi-index a, holding the derivative of order
a divided by a!. In that scaling a product of series is a plain convolution of channels.
"""

import math
from collections.abc import Callable, Iterable
from itertools import product

import torch
from torch import Tensor

Index = tuple[int, ...]
Terms = list[tuple[int, int, float]]
"""(i, j, factor): the sum of factor * left[i] * right[j]."""
_ZERO = torch.zeros((), dtype=torch.float64)


class Series:
    """The channels that some wanted derivatives need, with the recurrences among them."""

    def __init__(self, wanted: Iterable[Index]) -> None:
        closure = {lower for index in wanted for lower in _up_to(index)}
        self.indices = sorted(closure, key=lambda index: (sum(index), index))
        self.channel = {index: i for i, index in enumerate(self.indices)}
        self.factorials = [math.prod(map(math.factorial, index)) for index in self.indices]
        self.splits = [
            [(self.channel[part], self.channel[_minus(index, part)]) for part in _up_to(index)]
            for index in self.indices
        ]
        """For each channel, the pairs of channels whose indices add up to it."""
        self.chain = [self._chain_terms(i) for i in range(len(self.indices))]
        """From df = f'(z) dz: each channel of f, over channels of z and lower ones of f'(z)."""
        self.minus_square = [
            [(i, j, -1.0 if i == j else -2.0) for i, j in pairs if i <= j] for pairs in self.splits
        ]
        self.inner = {j for terms in self.chain for _, j, _ in terms}
        """The channels of f'(z) that f itself needs."""

    def _chain_terms(self, channel: int) -> Terms:
        index = self.indices[channel]
        if not any(index):
            return []
        order, axis = min((n, axis) for axis, n in enumerate(index) if n)
        terms = ((i, j, self.indices[i][axis] / order) for i, j in self.splits[channel])
        return [term for term in terms if term[2]]

    def product_adjoint(self, slope: Tensor, cotangent: Tensor) -> Tensor:
        """The transpose of multiplying by the series `slope`, applied to `cotangent`."""
        result = cotangent * slope[0]
        results, slopes = result.unbind(), slope.unbind()
        for above, pairs in zip(cotangent.unbind(), self.splits, strict=True):
            for i, j in pairs:
                if j:
                    results[i].addcmul_(slopes[j], above)
        return result


def tanh(series: Series, z: Tensor, whole_slope: bool) -> tuple[Tensor, Tensor]:
    """The series of tanh(z) and of its slope 1 - tanh(z)**2."""
    value, slope = torch.empty_like(z), torch.empty_like(z)
    zs, values, slopes = z.unbind(), value.unbind(), slope.unbind()
    # On a CPU, torch's sigmoid is several times as fast as its tanh.
    torch.mul(zs[0], 2, out=values[0]).sigmoid_().mul_(2).sub_(1)
    torch.addcmul(z.new_ones(()), values[0], values[0], value=-1, out=slopes[0])
    for k in range(1, len(zs)):
        _accumulate(values[k], series.chain[k], zs, slopes)
        if whole_slope or k in series.inner:
            _accumulate(slopes[k], series.minus_square[k], values, values)
    return value, slope


def sin(series: Series, z: Tensor, whole_slope: bool) -> tuple[Tensor, Tensor]:
    """The series of sin(z) and of its slope cos(z)."""
    value, slope = torch.empty_like(z), torch.empty_like(z)
    zs, values, slopes = z.unbind(), value.unbind(), slope.unbind()
    torch.sin(zs[0], out=values[0])
    torch.cos(zs[0], out=slopes[0])
    for k in range(1, len(zs)):
        _accumulate(values[k], series.chain[k], zs, slopes)
        if whole_slope or k in series.inner:
            _accumulate(slopes[k], [(i, j, -f) for i, j, f in series.chain[k]], zs, values)
    return value, slope


Activation = Callable[[Series, Tensor, bool], tuple[Tensor, Tensor]]
"""Without `whole_slope`, only the slope's inner channels are filled in."""
ACTIVATIONS: dict[str, Activation] = {"tanh": tanh, "sin": sin}


def _accumulate(
    out: Tensor, terms: Terms, left: tuple[Tensor, ...], right: tuple[Tensor, ...]
) -> None:
    (i, j, factor), *others = terms
    torch.addcmul(_ZERO, left[i], right[j], value=factor, out=out)
    for i, j, factor in others:
        out.addcmul_(left[i], right[j], value=factor)


def _up_to(index: Index) -> Iterable[Index]:
    return product(*(range(n + 1) for n in index))


def _minus(index: Index, part: Index) -> Index:
    return tuple(a - b for a, b in zip(index, part, strict=True))

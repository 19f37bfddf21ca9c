"""Levenberg-Marquardt: Δw = (JᵀJ + λ + μ)⁻¹ (Jᵀe - λ w), with weight decay λ and damping μ."""

import numpy as np

from hebbit.trainer.core.serialization import Array

MAX_DAMPING = 1e8
TOLERANCE = 1e-5  # the relative decrease in cost below which the iteration has converged


class LevenbergMarquardt[Trace]:
    """A regularized least-squares problem. A subclass implements `evaluate` and `linearize`."""

    def evaluate(self, weights: Array) -> tuple[Array, Trace]:
        """Return the residuals e at `weights`, and whatever `linearize` needs from the forward pass."""
        raise NotImplementedError

    def linearize(self, weights: Array, residuals: Array, trace: Trace) -> tuple[Array, Array, Array]:
        """Return λ for each weight, the Hessian JᵀJ + λ, and the negative gradient Jᵀe - λ w."""
        raise NotImplementedError

    def minimize(self, weights: Array, max_iterations: int) -> Array:
        """Return the weights that the iteration reaches from `weights`, shape (weights,)."""
        damping, (residuals, trace) = 1.0, self.evaluate(weights)
        for _ in range(max_iterations):
            penalty, hessian, negative_gradient = self.linearize(weights, residuals, trace)
            cost = np.square(residuals).sum() + penalty @ weights**2
            while damping < MAX_DAMPING:
                candidate = weights + np.linalg.lstsq(hessian + damping * np.eye(len(weights)), negative_gradient)[0]
                residuals, trace = self.evaluate(candidate)
                if (new_cost := np.square(residuals).sum() + penalty @ candidate**2) < cost:
                    break
                damping *= 5
            else:
                break
            weights, damping = candidate, damping / 3
            if new_cost > (1 - TOLERANCE) * cost:
                break
        return weights

    def quantize(self, weights: Array, indices: Array, weight_scale: float) -> Array:
        """Round `weights[indices]` in turn to multiples of `weight_scale`, adjusting the others to compensate."""
        weights, hessian = weights.copy(), self.linearize(weights, *self.evaluate(weights))[1]
        damping = 1 + 1e-10 * hessian.max()  # keeps the adjustments small enough for the linearization to hold
        inverse_hessian = np.linalg.inv(hessian + damping * np.eye(len(weights)))
        for i in indices:
            direction = inverse_hessian[i] / inverse_hessian[i, i]
            weights += direction * (weight_scale * np.rint(weights[i] / weight_scale) - weights[i])
            inverse_hessian -= np.outer(inverse_hessian[i], direction)
        return weights

"""The Adam optimizer, with weight decay, a rounding penalty and a group lasso."""

from collections.abc import Sequence

import numpy as np

from hebbit.trainer.nn.modules import Parameter


class Adam:
    """Δw = -η m / √v, where m and v are running means of the gradient and of its square. Works in place."""

    BETA1, BETA2 = 0.9, 0.99
    GROUP_LASSO_INTERVAL = 4
    DECAY_INTERVAL = 16  # steps: decay and the rounding penalty act slowly, and need no pass over the weights each step

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.moments = [(p, np.zeros_like(p.value), np.zeros_like(p.value)) for p in parameters]
        self.step_count = 0

    def step(self, learning_rate: float, completed: float = 0) -> None:
        """Update every parameter, overwriting its gradient. `completed` is the fraction of training that is done."""
        # m and v are kept as decaying sums, and these factors make means of them.
        m_correction = (1 - self.BETA1) / (1 - self.BETA1 ** (self.step_count + 1))
        v_correction = (1 - self.BETA2) / (1 - self.BETA2 ** (self.step_count + 1))
        for parameter, m, v in self.moments:
            if self.step_count % 128 == 0:  # keeps √v above zero, and both from decaying into slow subnormal numbers
                m += 1e-20
                v += 1e-14
            update = parameter.gradient
            m *= self.BETA1
            m += update
            v *= self.BETA2
            v += np.square(update, out=update)
            np.divide(m, np.sqrt(v, out=update), out=update)
            scaled_rate = learning_rate * parameter.learning_rate_scale
            update *= scaled_rate * m_correction / v_correction**0.5
            parameter.value -= update
            if parameter.decay and self.step_count % self.DECAY_INTERVAL == 0:
                parameter.value *= (1 - learning_rate * parameter.decay) ** self.DECAY_INTERVAL
            if parameter.rounding_penalty and self.step_count % self.DECAY_INTERVAL == 0:
                strength = scaled_rate * parameter.rounding_penalty * completed**2 * self.DECAY_INTERVAL
                parameter.value += min(strength, 1) * (np.rint(parameter.value) - parameter.value)
            if parameter.group_lasso and self.step_count % self.GROUP_LASSO_INTERVAL == 0:
                norms = np.sqrt(np.square(parameter.value).mean(axis=1, keepdims=True)) + 1e-9
                # It ramps up, since features that matter only in combination are learned late.
                amount = learning_rate * parameter.group_lasso * min(5 * completed, 1) * self.GROUP_LASSO_INTERVAL
                parameter.value *= np.maximum(1 - amount * np.sqrt(np.square(norms).mean()) / norms, 1e-3)
            if parameter.clip_value:
                parameter.value.clip(-parameter.clip_value, parameter.clip_value, out=parameter.value)
        self.step_count += 1

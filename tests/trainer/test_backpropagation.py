"""Gradients against finite differences, and training steps worked by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hebbit.trainer.nn.losses import compute_cross_entropy_gradient
from hebbit.trainer.nn.modules import (
    BatchNorm,
    Bias,
    ImportanceSampledLinear,
    LearnedScale,
    Linear,
    Parameter,
    ReLU,
    Step,
)
from hebbit.trainer.nn.multilayer import MLPSequential
from hebbit.trainer.nn.sequential import Sequential
from hebbit.trainer.optim.adam import Adam
from hebbit.trainer.threshold import ThresholdSequential


class SmoothStep(Step):
    """The function whose true derivative is Step's surrogate derivative."""

    def forward(self, x):
        super().forward(x)
        near = x.clip(-1, 1)
        return 0.5 + near - near * np.abs(near) / 2


def backpropagate(modules, x, targets, weights):
    sequential = Sequential(modules)
    sequential.backward(compute_cross_entropy_gradient(sequential.forward(x), targets, weights))


def compute_loss(modules, x, targets, weights):
    penalties = 0
    for module in modules:
        x = module.forward(x)
        penalties += getattr(module, "penalty", 0) * x.mean() + getattr(module, "activity_l2", 0) * np.mean(x**2) / 2
    logs = x - np.log(np.exp(x).sum(axis=1, keepdims=True))
    return penalties - np.mean(weights * (targets * logs).sum(axis=1))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("units", [lambda: [Bias(5), ReLU(0.3, 0.2)], lambda: [BatchNorm(5), Bias(5), SmoothStep(0.3)]])
def test_gradients_match_finite_differences(units, seed):
    rng = np.random.default_rng(seed)
    first, second, last = (Linear(Parameter(np.empty(shape)), None) for shape in ((4, 5), (5, 5), (5, 3)))
    modules = [first, *units(), second, LearnedScale(1), *units(), last, LearnedScale(1), Bias(3)]
    parameters = [parameter for module in modules for parameter in module.parameters]
    for parameter in parameters:
        parameter.value = rng.normal(0, 0.6, parameter.value.shape)
    batch = rng.normal(size=(7, 4)), rng.dirichlet(np.ones(3), 7), rng.uniform(0.5, 2, 7)

    backpropagate(modules, *batch)

    for parameter in parameters:
        for index in np.ndindex(parameter.value.shape):
            parameter.value[index] += 1e-6
            above = compute_loss(modules, *batch)
            parameter.value[index] -= 2e-6
            below = compute_loss(modules, *batch)
            parameter.value[index] += 1e-6
            assert parameter.gradient[index] == pytest.approx((above - below) / 2e-6, abs=1e-7)


def test_ternary_network_step_matches_worked_example():
    hidden = Linear(
        Parameter(np.array([[0.6, -0.7], [0.2, 0.4]]), clip_value=1.5), bits=2
    )  # rounds to [[1, -1], [0, 0]]
    bias = Bias(2, initial_value=-0.5)
    output = Linear(
        Parameter(np.array([[1.45, 0.8], [0.0, 1.0]]), clip_value=1.5), bits=2
    )  # rounds to [[1, 1], [0, 1]]
    modules = [hidden, bias, Step(0), output]
    # Input (1, 0) gives sums (0.5, -1.5), units (1, 0), scores (1, 1) and so probabilities of a half each.
    backpropagate(modules, np.array([[1.0, 0.0]]), targets=np.array([[1.0, 0.0]]), weights=np.ones(1))
    assert_allclose(output.latent_weights.gradient, [[-0.5, 0.5], [0, 0]])
    # The gradient comes back as (0, 0.5), and the second unit is too far from its threshold to take any.
    assert_allclose(hidden.latent_weights.gradient, np.zeros((2, 2)))

    # Adam's first step is the learning rate against the gradient's sign, stopped at the limit.
    Adam([output.latent_weights]).step(0.4)
    assert_allclose(output.latent_weights.value, [[1.5, 0.4], [0, 1]], atol=1e-6)
    assert output.weights.tolist() == [[1, 0], [0, 1]]

    # Now the scores are (1, 0), and the first unit gets its gradient at a surrogate derivative of 1 - 0.5.
    backpropagate(modules, np.array([[1.0, 0.0]]), targets=np.array([[1.0, 0.0]]), weights=np.ones(1))
    assert_allclose(hidden.latent_weights.gradient, [[-0.5 / (1 + np.e), 0], [0, 0]])


def test_adam_steps_match_worked_example():
    parameter = Parameter(np.array([1.0]), learning_rate_scale=2)
    adam = Adam([parameter])
    for gradient in (3.0, -1.0):
        parameter.gradient = np.array([gradient])
        adam.step(0.05)
    mean, square = (0.9 * 3 - 1) / 1.9, (0.99 * 9 + 1) / 1.99
    assert parameter.value[0] == pytest.approx(1 - 0.1 - 0.1 * mean / square**0.5)


def test_rounding_penalty_grows_with_training_progress():
    def apply_penalty(completed):
        parameter = Parameter(np.array([0.4, -1.6]), rounding_penalty=0.5)
        parameter.gradient = np.zeros(2)
        Adam([parameter]).step(1 / Adam.DECAY_INTERVAL, completed)
        return parameter.value

    assert_allclose([apply_penalty(0), apply_penalty(1)], [[0.4, -1.6], [0.2, -1.8]], atol=1e-6)


def test_sampled_gradient_is_unbiased_and_reads_a_third_of_batch():
    rng = np.random.default_rng(0)
    gradient = rng.normal(size=(100, 3)) * rng.lognormal(size=(100, 1))
    linear, gradients = ImportanceSampledLinear(Parameter(np.zeros((100, 3))), None), []
    for _ in range(2000):
        order = rng.permutation(100)
        linear.forward(np.eye(100)[order])  # so the true gradient is the error itself
        linear.compute_weight_gradient(gradient[order])
        gradients.append(linear.latent_weights.gradient)
    assert np.any(gradients, axis=2).sum(axis=1).max() <= 34
    assert_allclose(np.mean(gradients, axis=0), gradient, atol=0.3)


def compute_module_and_layer_scores(sequential, x, rng):
    for module in sequential.modules:
        if isinstance(module, Bias):
            module.bias.value[:] = rng.normal(0, 0.5, module.bias.value.shape)
    scores = sequential.prepare(x.copy())
    for module in sequential.modules:
        scores = module.forward(scores)
    for layer in sequential.to_layers():
        x = layer.apply(x)
    return scores, x


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_mlp_layers_match_trained_modules(bits):
    rng = np.random.default_rng(0)
    x = rng.random((50, 6), np.float32)
    assert_allclose(*compute_module_and_layer_scores(MLPSequential(x, [6, 9, 5, 3], bits, 0, rng), x, rng), atol=1e-4)


@pytest.mark.parametrize("bits", [1, 2])
def test_batch_norm_folds_into_integer_thresholds(bits):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, (50, 20)).astype(np.float32)
    sequential = ThresholdSequential([20, 30, 15, 3], bits, 0, rng)
    trained, folded = compute_module_and_layer_scores(sequential, x, rng)
    assert (folded == np.rint(trained / sequential.output[1].gain)).all()

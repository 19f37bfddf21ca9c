"""The rules that learn a weight for each pair of units. The rows of `patterns` are spins of -1 and +1."""

import numpy as np

from hebbit.trainer.core.quantization import WEIGHT_QMAX, quantize_weights
from hebbit.trainer.core.serialization import Array

STEP_COUNT = 300
FLIP_PROBABILITY = 0.05  # the fraction of flipped bits in the cues that the robust rule trains on
LEARNING_RATE = 0.3
CLIP_STD_COUNT = {4: 3.0, 8: 5.0}  # how many standard deviations of the weights the quantization levels cover


def fit_storkey(patterns: Array) -> Array:
    """Return the weights after Δwᵢⱼ = (ξᵢξⱼ - ξᵢhⱼᵢ - hᵢⱼξⱼ) / N for each pattern. hᵢⱼ is unit i's field without j."""
    units = patterns.shape[1]
    weights = np.zeros((units, units))
    for spins in patterns.astype(np.float64):
        half = np.outer(spins, (spins / 2 - weights @ spins) / units)
        weights *= 1 + 2 / units  # leaving unit j out of hᵢⱼ gives each weight back twice
        weights += half + half.T
        np.fill_diagonal(weights, 0)
    return weights


def fit_robust(patterns: Array, bits: int) -> tuple[Array, Array, float]:
    """Return quantized weights, a bias and the weight scale, which minimize exp(-ξᵢ · fieldᵢ) over noisy cues.

    Over all cues a field is nearly Gaussian, so that mean has a closed form and no cue need be drawn. The cues are
    centered, which leaves what the patterns share to the bias. The last third of the steps see rounded weights.
    """
    spins = patterns.astype(np.float32)
    units = spins.shape[1]
    mean = (1 - 2 * FLIP_PROBABILITY) * spins.mean(axis=0)
    cues = np.column_stack([(1 - 2 * FLIP_PROBABILITY) * spins - mean, np.ones(len(spins), np.float32)])
    variance = 4 * FLIP_PROBABILITY * (1 - FLIP_PROBABILITY)
    latent_weights = np.zeros((units + 1, units), np.float32)  # the last row is the bias
    velocity, weight_scale = np.zeros_like(latent_weights), 0.0
    for iteration in range(STEP_COUNT):
        forward_weights = latent_weights.copy()
        if iteration >= STEP_COUNT * 2 // 3:
            weight_scale = weight_scale or choose_weight_scale(latent_weights[:-1], bits)
            forward_weights[:-1] = quantize_weights(latent_weights[:-1] / weight_scale, bits) * weight_scale
        exponents = variance / 2 * np.square(forward_weights[:-1]).sum(axis=0) - spins * (cues @ forward_weights)
        losses = np.exp(exponents - exponents.max())
        gradient = -cues.T @ (losses * spins)
        gradient[:-1] += variance * forward_weights[:-1] * losses.sum(axis=0)
        gradient[:-1] = (gradient[:-1] + gradient[:-1].T) / 2
        np.fill_diagonal(gradient, 0)
        velocity = 0.9 * velocity + gradient / (np.linalg.norm(gradient) + 1e-30)
        latent_weights -= np.float32(LEARNING_RATE * np.sqrt(units / 256) * (1 - iteration / STEP_COUNT)) * velocity
    weights = quantize_weights(latent_weights[:-1] / weight_scale, bits) * weight_scale
    return weights, latent_weights[-1] - mean @ weights, weight_scale


def choose_weight_scale(weights: Array, bits: int) -> float:
    """Return the scale at which `bits` bits cover all `weights`, but at most CLIP_STD_COUNT standard deviations."""
    return float(min(CLIP_STD_COUNT[bits] * weights.std(), np.abs(weights).max())) / WEIGHT_QMAX[bits] or 1.0

import numpy as np
import pytest

from hebbit.trainer.layers.encoding import UINT16_MAX
from hebbit.trainer.preprocessing.companding import decode_piecewise, fit_piecewise_encoding


def encode_fractions(column, probes):
    return fit_piecewise_encoding(column[:, None]).apply(np.array(probes)[:, None])[:, 0] / UINT16_MAX


@pytest.mark.parametrize("distribution", ["normal", "uniform", "logistic"])
def test_evenly_distributed_features_need_no_encoding(distribution):
    assert fit_piecewise_encoding(getattr(np.random.default_rng(0), distribution)(size=(5000, 4))) is None


@pytest.mark.parametrize("sentinel_count", [1, 10, 20, 30, 300])
def test_sentinel_is_compressed_and_core_stays_linear(sentinel_count):
    column = np.append(np.arange(500, 601), [-32768] * sentinel_count)
    sentinel, low, middle, high = encode_fractions(column, [-32768, 500, 550, 600])
    assert sentinel == 0 and 0.1 < low < 0.2 and high == 1
    assert middle == pytest.approx((low + high) / 2, abs=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_long_tail_and_far_outlier_stay_distinct(sign):
    column = sign * np.array([*range(200), 300, 500, 900, 10**6])
    outputs = encode_fractions(column, sign * np.array([0, 199, 900, 10**6]))
    assert (sign * np.diff(outputs) > [0.4, 0.02, 0.02]).all()


@pytest.mark.parametrize("headroom", [0, 0.5])
@pytest.mark.parametrize("seed", range(30))
def test_encoding_is_monotonic_and_invertible(seed, headroom):
    rng = np.random.default_rng(seed)
    x = np.exp(rng.normal(size=(rng.integers(10, 500), 3)) * rng.uniform(0, 6, 3)).round(rng.integers(4))
    x[rng.random(x.shape) < rng.uniform(0, 0.3)] = -(10.0 ** rng.integers(1, 30))
    x[0, 0] = 1e35
    encoding = fit_piecewise_encoding(x.astype(np.float32), headroom=headroom)
    assert (np.diff(encoding.knots) >= 0).all() and (np.diff(encoding.values) >= 0).all()
    assert encoding.values.min() >= 0 and encoding.values.max() <= UINT16_MAX
    encoded = encoding.apply(x.astype(np.float32))
    assert np.abs(encoding.apply(decode_piecewise(encoding, encoded)).astype(int) - encoded).max() <= 1

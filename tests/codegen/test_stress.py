import numpy as np
import pytest

from hebbit import host
from hebbit.codegen.probes import generate_stress_samples
from hebbit.host.boards.connect import connect
from hebbit.host.checks.verify import verify
from support.programs import make_random_classifier, make_single_layer_program


@pytest.mark.parametrize("kind", ["threshold", "mlp"])
@pytest.mark.parametrize("input_type", ["uint8", "int16", "uint16", "int32", "float32"])
def test_stress_samples_cover_type_limits_and_board_is_exact(kind, input_type):
    program = make_random_classifier(1, kind=kind, input_type=input_type)
    x = generate_stress_samples(program)
    limits = (np.finfo if input_type == "float32" else np.iinfo)(input_type)
    assert x.dtype == input_type and (x == limits.min).all(axis=1).any() and (x == limits.max).all(axis=1).any()
    assert (x == generate_stress_samples(program)).all() and len(np.unique(program.run(x)["scores"], axis=0)) > 50
    with connect(program, "native") as board:
        assert verify(program, x, board).mismatches == 0


def test_stress_samples_attain_accumulator_bounds():
    weights = np.random.default_rng(0).integers(-127, 127, (50, 3))
    program = make_single_layer_program(weights, np.zeros(3), 8)
    sums = program.run(generate_stress_samples(program))["scores"]
    assert (sums.max(axis=0) == 255 * weights.clip(min=0).sum(axis=0)).all()
    assert (sums.min(axis=0) == 255 * weights.clip(max=0).sum(axis=0)).all()


def test_stress_samples_raise_only_max_cycles_of_memory():
    stored = np.random.default_rng(0).integers(2, size=(3, 40))
    model = host.train(stored, model="hopfield")
    plain, stressed = (host.verify(model, stored, port="virtual", stress=stress) for stress in (False, True))
    assert stressed.passed and (stressed.score, stressed.cycles_mean) == (plain.score, plain.cycles_mean)
    assert stressed.board.cycles_max > plain.board.cycles_max

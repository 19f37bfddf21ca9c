"""The learning ops: worked examples of updates, and every target against the reference from any state."""

from dataclasses import replace

import numpy as np
import pytest

from hebbit.codegen.interpreter import ReferenceInterpreter
from hebbit.codegen.ir import ABSENT, FULL, REFUSED, Buffer
from hebbit.codegen.ops.teach import RULES, WEIGHT_ZERO_POINT, TrainableDenseOp, WeightUpdateOp, from_blocks
from hebbit.codegen.passes.learning import make_last_layer_trainable
from hebbit.codegen.probes import generate_test_inputs
from hebbit.host.boards.connect import connect
from hebbit.host.checks.verify import verify
from hebbit.trainer.core.errors import InputError
from support.learners import make_learning_classifier, make_learning_memory, make_mixed_steps
from support.programs import make_random_classifier
from support.targets import assert_exact
from support.tools import require_executable

PROGRAMS = {
    "memory": lambda: make_learning_memory().program,
    "signed memory": lambda: make_learning_memory(320, 3, (-1, 1)).program,
    "bits, perceptron": lambda: make_learning_classifier("perceptron"),
    "bits, widrow-hoff": lambda: make_learning_classifier("widrow-hoff", classes=2),
    "bytes, perceptron": lambda: make_learning_classifier("perceptron", kind="mlp", classes=8),
    "wide bytes, widrow-hoff": lambda: make_learning_classifier("widrow-hoff", kind="mlp", inputs=600, hidden=()),
}


def apply_update(rule, scores, target, start=WEIGHT_ZERO_POINT):
    """Return the weights and status after an update on x = (2, 0), whose squared norm with the constant is 5."""
    op = WeightUpdateOp(inputs=(), outputs=(), rule=rule, constant=1, margin=40, rate=0)
    operands = [np.full(12, start), [np.argmax(scores)], scores, [target]]
    state, status = op.evaluate(np.array([[2, 0]]), *(np.array([values]) for values in operands))
    return from_blocks(state, 2, 3).tolist(), status.item()


def test_perceptron_rule_updates_only_on_misclassification():
    assert apply_update("perceptron", [0, 1600, 320], 2) == ([[0, -10, 10], [0, 0, 0], [0, -5, 5]], 0)
    assert apply_update("perceptron", [0, 1600, 320], 1) == ([[0, 0, 0]] * 3, 0)


def test_widrow_hoff_rule_updates_each_unit_by_its_error():
    # Shifted scores 36, 100 and 20 have midpoint 60: desired outputs are 20, 20 and 100, and errors -16, -80 and 80.
    assert apply_update("widrow-hoff", [576, 1600, 320], 2) == ([[-4, -20, 20], [0, 0, 0], [-2, -10, 10]], 0)
    assert apply_update("widrow-hoff", [0, 1600, 320], 1) == ([[0, 0, 0]] * 3, 0)


def test_update_saturates_weights_and_rejects_unknown_class():
    assert apply_update("perceptron", [0, 1, 0], 2, start=65533)[0][0] == [32765, 32755, 32767]
    assert apply_update("perceptron", [0, 1, 0], 2, start=3)[0][0] == [-32765, -32768, -32755]
    assert apply_update("perceptron", [0, 1, 0], 3) == ([[0, 0, 0]] * 3, REFUSED)


def test_store_op_returns_each_status_code():
    reference = ReferenceInterpreter(make_learning_memory(4, capacity=2).program)
    a, b, c, incomplete = [1, 0, 0, 0], [0, 1, 1, 0], [1, 1, 1, 1], [1, 0, 9, 0]
    steps = [
        (a, -1, ABSENT, [0, 0]),
        (incomplete, 1, REFUSED, [0, 0]),
        (a, 1, 0, [1, 0]),
        (a, 1, 0, [1, 0]),
        (b, 1, 0, [1, 6]),
        (c, 1, FULL, [1, 6]),
        (b, 1, 0, [1, 6]),
        (c, -1, ABSENT, [1, 6]),
        (incomplete, -1, REFUSED, [1, 6]),
        (a, 0, REFUSED, [1, 6]),
        (a, -1, 0, [6, 0]),
    ]
    for pattern, target, status, rows in steps:
        assert reference.run([pattern], target)["status"].item() == status
        assert reference.state["stored_rows"].tolist() == [rows]
        assert reference.state["stored_count"].item() == np.count_nonzero(rows)


def test_store_op_with_similar_patterns_matches_list():
    reference, expected, rng = (
        ReferenceInterpreter(make_learning_memory(3, capacity=6).program),
        [],
        np.random.default_rng(0),
    )
    for code, target in zip(rng.integers(8, size=400).tolist(), rng.choice([1, 1, -1], 400), strict=True):
        reference.run([code >> np.arange(3) & 1], target)
        if target == -1:
            expected = [other for other in expected if other != code]
        elif code not in expected and len(expected) < 6:
            expected.append(code)
        assert reference.state["stored_rows"][0, : reference.state["stored_count"].item()].tolist() == expected


@pytest.mark.parametrize("options", [{}, {"bits": 1}, {"kind": "mlp"}, {"kind": "mlp", "inputs": 900, "hidden": ()}])
def test_trainable_classifier_before_updates_keeps_predictions(options):
    fixed = make_random_classifier(1, **options)
    samples = generate_test_inputs(fixed, 200)
    before, after = fixed.run(samples), make_last_layer_trainable(fixed, RULES[0], samples).run(samples)
    gain = after["scores"].max() // before["scores"].max()
    assert (after["winner"] == before["winner"]).all() and (after["scores"] == gain * before["scores"]).all()


def test_stateful_classifier_cannot_be_made_trainable():
    fixed = make_random_classifier(0)
    program = replace(fixed, buffers=(*fixed.buffers, Buffer(name="past", type="uint8", size=4, area="state")))
    with pytest.raises(InputError, match="already keeps state"):
        make_last_layer_trainable(program, RULES[0], generate_test_inputs(fixed, 5))


def test_trainable_dense_that_could_overflow_is_rejected():
    program = PROGRAMS["wide bytes, widrow-hoff"]()
    ops = tuple(replace(op, shift=op.shift - 1) if isinstance(op, TrainableDenseOp) else op for op in program.ops)
    with pytest.raises(InputError, match="could overflow"):
        replace(program, ops=ops)


@pytest.mark.parametrize("name", ["memory", "bits, perceptron", "wide bytes, widrow-hoff"])
def test_learning_program_inference_is_exact_on_every_target(name):
    program = PROGRAMS[name]()
    assert_exact(program, generate_test_inputs(program, 5))


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("target", ["sanitised C", "portable", "bytecode"])
def test_learning_is_exact_from_any_state(name, target):
    program, rng = PROGRAMS[name](), np.random.default_rng(0)
    if target == "sanitised C":
        require_executable("gcc")
        options = {"port": "native", "cc": "gcc -O0 -fsanitize=address,undefined -fno-sanitize-recover=all"}
    else:
        require_executable("micropython")
        options = {"port": "micropython", "form": target}
    size = program.state_dtype.itemsize
    states = [program.initial_state.tobytes(), rng.bytes(size), bytes(size), b"\xff" * size, b"\x7f" * size]
    with connect(program, **options) as board:
        for seed, state in enumerate(states):
            board.write_state(program, np.frombuffer(state, program.state_dtype))
            samples, update_targets = make_mixed_steps(program, 40, seed)
            samples[-2:] = 255 if program.signature.labels else samples[-2:]
            assert verify(program, samples, board, lessons=update_targets).first_difference is None

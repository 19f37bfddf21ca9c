"""Teaching a board over the link, and checking that it learned."""

from pathlib import Path

import numpy as np
import pytest

from hebbit import host
from hebbit.codegen.interpreter import ReferenceInterpreter
from hebbit.codegen.ops.teach import RULES
from hebbit.host.boards.board import Board
from hebbit.host.build.sources import emit_server_sources
from hebbit.host.checks.memory import make_cues
from hebbit.host.checks.verify import verify
from hebbit.host.learning import LearningSession
from hebbit.host.protocol.client import ProtocolClient
from support.cli import run_cli, run_cli_error, run_cli_json, run_cli_ok
from support.fakes.serial_board import SimulatedSerialBoard, build_server
from support.fakes.transports import FaultInjectingTransport
from support.learners import make_learning_classifier, make_learning_memory, make_mixed_steps
from support.tools import require_executable

PATTERNS = np.random.default_rng(0).integers(0, 2, (20, 64))
MEMORY = make_learning_memory(64, capacity=20)
CLASSIFIER = make_learning_classifier("widrow-hoff", kind="mlp")
DIGITS = Path(host.__file__).parent / "demo" / "digits"


@pytest.fixture
def connect_board(monkeypatch, tmp_path):
    """The C server, with `edit` made to the generated source."""

    def connect_board(program, edit=("", "")):
        files = emit_server_sources(program)
        assert edit[0] in files["model.c"]
        fake_board = SimulatedSerialBoard(
            build_server(program, tmp_path, files | {"model.c": files["model.c"].replace(*edit)})
        )
        monkeypatch.setattr("hebbit.host.protocol.client.time", fake_board)
        return fake_board

    return connect_board


@pytest.mark.parametrize("port", ["native", "virtual", "micropython"])
def test_empty_board_learns_twenty_patterns(port):
    if port == "micropython":
        require_executable(port)
    cues, expected = make_cues(PATTERNS, flip=0.1)
    with host.learn_on(MEMORY, port) as learner:
        assert (learner.predict(cues) == cues).all()
        assert learner.store(PATTERNS).outcomes == ["done"] * 20
        assert (learner.predict(cues) == expected).all()
        assert learner.store(cues[:1]).outcomes == ["full"]
        assert learner.forget(PATTERNS[[3, 3]]).outcomes == ["done", "absent"]
        assert (learner.predict(cues) == expected).all(axis=1).tolist() == [n != 3 for n in range(20)]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("kind", ["threshold", "mlp"])
def test_on_device_training_improves_accuracy_on_shifted_digits(kind, rule):
    table = np.loadtxt(DIGITS / "train.csv", int, delimiter=",", skiprows=1)[:1000]
    x, y = table[:, :-1], table[:, -1]
    shifted = np.roll(x.reshape(-1, 8, 8), 1, axis=2).reshape(-1, 64)
    model = host.train(x[:400], y[:400], model=kind, hidden=(64,), epochs=15, augment=0, learn=rule)
    with host.learn_on(model, "native") as learner:
        learner.teach(shifted[400:700], y[400:700])
    before, after = (host.evaluate(m, shifted[700:], y[700:]).score for m in (model, learner.as_model()))
    assert after > before + 0.1


def test_verify_preserves_learned_state(connect_board):
    board, program = Board(ProtocolClient(connect_board(MEMORY.program))), MEMORY.program
    LearningSession(MEMORY, board).store(PATTERNS[:5])
    learned = board.read_state(program)
    plain = verify(program, PATTERNS[:6], board)
    assert plain.mismatches == 0 and plain.outputs["match"][:, 0].tolist()[:5] == [0, 1, 2, 3, 4]
    assert verify(program, PATTERNS, board, lessons=[-1, -1] + [1] * 18).mismatches == 0
    assert board.read_state(program) == learned != program.initial_state


def test_retried_update_is_applied_once(connect_board):
    board = Board(ProtocolClient(FaultInjectingTransport(connect_board(CLASSIFIER), 0.15)))
    patterns, lessons = make_mixed_steps(CLASSIFIER, 200)
    assert verify(CLASSIFIER, patterns, board, lessons=lessons).mismatches == 0
    assert board.client.retry_count > 30 and board.read_state(CLASSIFIER) == CLASSIFIER.initial_state


def test_reboot_during_learning_raises_board_error(connect_board):
    fake_board = connect_board(MEMORY.program)
    learner = LearningSession(MEMORY, Board(ProtocolClient(fake_board)))
    with pytest.raises(host.BoardError, match=r"rebooted.*after 7 samples"):
        learner.store(PATTERNS, progress=lambda done, _: done == 7 and fake_board.reboot())


def test_faulty_update_is_detected_in_state_or_next_output(connect_board):
    fault = ("    return run_until(input, output, state, scratch, &lesson,", "    lesson ^= 1;\n")
    board = Board(ProtocolClient(connect_board(CLASSIFIER, (fault[0], fault[1] + fault[0]))))
    patterns, _ = make_mixed_steps(CLASSIFIER, 1)
    alone = verify(CLASSIFIER, patterns, board, lessons=[0]).first_difference
    assert (alone.sample_index, alone.buffer, alone.description) == (
        0,
        "learned_weights",
        "teach by the widrow-hoff rule",
    )
    followed = verify(CLASSIFIER, patterns[[0, 0]], board, lessons=[0, None]).first_difference
    assert (followed.sample_index, followed.buffer) == (1, "scores")
    assert board.read_state(CLASSIFIER) == CLASSIFIER.initial_state


def test_learning_session_with_mismatch_raises_diverged(connect_board):
    fault = ("scratch, &lesson,", "scratch, (lesson = -lesson, &lesson),")
    with pytest.raises(host.Diverged, match="sample 1"):
        LearningSession(MEMORY, Board(ProtocolClient(connect_board(MEMORY.program, fault)))).store(PATTERNS)


def test_memory_can_start_from_stored_patterns():
    model = host.train(PATTERNS[[0, 1, 0]], model="hopfield", learn="3")
    reference = ReferenceInterpreter(model.program)
    assert reference.run(PATTERNS[:4], 1)["status"][:, 0].tolist() == [0, 0, 0, 4]
    assert reference.run(PATTERNS[:3])["match"][:, 0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learn": 19}, "a capacity from 20 to 4,096"),
        ({"learn": 5000}, "a capacity from 20 to 4,096"),
        ({"learn": "perceptron"}, "give a pattern count"),
        ({"learn": 30, "rule": "hebb"}, "only a dense memory"),
        ({"empty": True}, "a capacity in learn="),
        ({"learn": 30, "model": "mlp"}, "perceptron or widrow-hoff"),
    ],
)
def test_invalid_learning_requests_are_rejected(options, message):
    with pytest.raises(host.InputError, match=message):
        host.train(PATTERNS, **{"model": "hopfield"} | options)


def test_learn_command_stores_saves_and_restores_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MEMORY.save("empty.hebbit")
    for name, patterns in {"some": PATTERNS[:12], "all": PATTERNS, "other": 1 - PATTERNS}.items():
        np.save(name, patterns)
    learn = ("learn", "empty.hebbit", "--port", "native")
    assert "12 done" in run_cli_ok(*learn, "some.npy", "--save", "state")
    too_many = run_cli(*learn, "other.npy", "--restore", "state", "--save", "state", "-o", "full.hebbit")
    assert too_many.status == 2 and "8 done, 12 full" in too_many.out and "Sample 9 found" in too_many.err
    assert run_cli_json("eval", "full.hebbit", "some.npy", "--flip", 0.1)["accuracy"] == 1
    assert "saved by the model" in run_cli_error("learn", "full.hebbit", "--port", "native", "--restore", "state")
    assert "also the input" in run_cli_error(*learn, "all.npy", "--save", "empty.hebbit")
    assert "nothing to do" in run_cli_error(*learn)
    assert "this memory is empty" in run_cli_error("eval", "empty.hebbit", "all.npy")
    assert run_cli_json("verify", "empty.hebbit", "all.npy", "--port", "native")["accuracy"] == 0
    actual = run_cli_json("verify", "empty.hebbit", "all.npy", "--port", "native", "--learn", "--flip", 0.1)
    assert (actual["lessons"], actual["mismatches"], actual["accuracy"]) == (22, 0, 1)
    host.train(PATTERNS, model="hopfield", rule="dense").save("fixed.hebbit")
    assert "with --learn" in run_cli_error("verify", "fixed.hebbit", "all.npy", "--port", "native", "--learn")


@pytest.mark.parametrize("copy_location", [None, "file", "board"])
def test_learn_on_warns_only_if_the_sole_copy_is_in_ram(tmp_path, monkeypatch, caplog, copy_location):
    if copy_location == "board":
        monkeypatch.setattr(Board, "persist_state", lambda _: True)
    with host.learn_on(MEMORY, "native") as learner:
        learner.store(PATTERNS[:2])
        if copy_location == "file":
            learner.save(tmp_path / "memory.state")
    assert ["only in the board's RAM" in warning for warning in caplog.messages] == ([] if copy_location else [True])

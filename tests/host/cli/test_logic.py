import numpy as np
import pytest

from hebbit import host
from hebbit.host.logic import from_expression, truth_table
from support.cli import run_cli, run_cli_error, run_cli_json, run_cli_ok
from support.datasets import make_blobs
from support.targets import assert_exact

XOR = "a,b,label\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n"


@pytest.fixture
def xor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "xor.csv").write_text(XOR)
    return "xor.csv"


def test_expression_model_reproduces_truth_table(xor):
    assert "#2 = [a - b >= 1]\nlabel = [#1 + #2 >= 1]" in run_cli_ok("logic", "a xor b", "-o", "m.hebbit")
    assert run_cli_ok("logic", "--table", "m.hebbit") == XOR
    assert run_cli_json("eval", "m.hebbit", xor)["accuracy"] == 1
    assert "label = [2 a + b + c >= 3]" in run_cli_ok("logic", "a and (b or c)")


@pytest.mark.parametrize(("model", "report"), [("logic", "2 hidden units"), ("madaline", "Converged")])
def test_truth_table_model_reproduces_table(xor, model, report):
    assert report in run_cli_ok("train", xor, "--model", model, "-o", "m.hebbit")
    assert run_cli_ok("logic", "--table", "m.hebbit") == XOR


def test_train_reports_unconverged_perceptron(xor):
    status, out, err = run_cli("train", xor, "--model", "perceptron", "-o", "m.hebbit")
    assert status == 0 and "Had not converged" in out and "1 of 4 samples wrong" in err


def test_invalid_input_is_rejected(xor):
    assert "either an expression" in run_cli_error("logic")
    assert "either an expression" in run_cli_error("logic", "a", "--table", "m.hebbit")
    assert "use --table m.hebbit" in run_cli_error("logic", "m.hebbit")
    assert "--model logic" in run_cli_error("logic", xor)
    assert "rename it" in run_cli_error("logic", "a and A")
    assert "rename it" in run_cli_error("logic", "a and label")
    with pytest.raises(host.InputError, match="at most 16"):
        truth_table(host.train(np.eye(2, 17), [0, 1], model="adaline"))
    with pytest.raises(host.InputError, match="only a classifier"):
        truth_table(host.train(np.eye(2, 8), model="hopfield"))


@pytest.mark.parametrize("model", ["perceptron", "adaline", "madaline"])
def test_trained_units_are_exact_on_every_target(model):
    x, y = make_blobs(60)
    trained = host.train(x, y, model=model)
    assert np.mean(assert_exact(trained.program, x.astype(np.float32))["winner"][:, 0] == y) > 0.95


def test_logic_is_exact_on_every_target():
    model = from_expression("a ^ (b & c | d & e)")
    *inputs, labels = (column for _, column in truth_table(model))
    a, b, c, d, e = inputs
    assert (assert_exact(model.program, np.column_stack(inputs))["winner"][:, 0] == a ^ (b & c | d & e)).all()
    assert (labels == a ^ (b & c | d & e)).all()

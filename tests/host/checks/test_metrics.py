import json

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, precision_recall_fscore_support

from hebbit import host
from hebbit.host.checks.metrics import compute_classification_metrics
from support.cli import run_cli_json, run_cli_ok


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(30))
def test_metrics_with_unknown_unseen_and_absent_classes_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels = [f"class {index}" for index in range(rng.integers(2, 12))]
    names = np.array([*labels, "new a", "new b"])
    indices = rng.choice(len(names), rng.integers(1, 80), p=rng.dirichlet(np.full(len(names), 0.4)))
    expected = np.where(indices < len(labels), indices, -1)
    predicted = np.where(rng.random(len(indices)) < 0.6, expected, rng.integers(-1, len(labels), len(indices)))
    true_names, predicted_names = names[indices], np.array([*labels, "unknown"])[predicted]

    metrics = compute_classification_metrics(labels, expected, predicted, true_names[expected < 0].tolist())
    actual = json.loads(json.dumps(metrics.as_dict(), allow_nan=False))

    assert set(actual["per_class"]) == {*labels, *true_names}
    reference = precision_recall_fscore_support(
        true_names, predicted_names, labels=list(actual["per_class"]), average=None, zero_division=0
    )
    for key, values in zip(("precision", "recall", "f1", "support"), reference, strict=True):
        assert [row[key] for row in actual["per_class"].values()] == pytest.approx(values)
    assert actual["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(true_names, predicted_names))
    assert actual["baseline_accuracy"] == np.bincount(indices).max() / len(indices)


def write_table(path, values, labels):
    path.write_text("x,label\n" + "".join(f"{value},{label}\n" for value, label in zip(values, labels, strict=True)))
    return path


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("metrics")
    data_path = write_table(directory / "train.csv", [0, 1, 99, 100] * 50, ["ok", "ok", "fault", "fault"] * 50)
    host.train(data_path, model="mlp").save(directory / "model.hebbit")
    return directory / "model.hebbit"


def test_eval_with_missed_rare_class_lists_it_first_in_text_and_report(model_path, tmp_path):
    data_path = write_table(tmp_path / "test.csv", [0] * 599 + [100], ["ok"] * 586 + ["fault"] * 14)
    text = run_cli_ok("eval", model_path, data_path, "--html", tmp_path / "report.html")
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert "balanced accuracy 53.57%, the mean recall of the classes" in lines
    assert "majority baseline 97.67%, by always predicting ok" in lines
    assert lines[-2:] == ["fault 100.0% 7.1% 13.3% 14 13 of 14 <- mostly missed", "ok 97.8% 100.0% 98.9% 586"]
    headline = (tmp_path / "report.html").read_text("utf-8").partition("</section>")[0]
    assert all(part in headline for part in ("Mostly missed", "13 of 14", "53.57%", "97.67%"))


def test_eval_with_unseen_labels_names_each_and_limits_text_rows(model_path, tmp_path):
    labels = ["ok"] + [f"new{index}" for index in range(254)]
    data_path = write_table(tmp_path / "test.csv", [0] * 255, labels)
    per_class = run_cli_json("eval", model_path, data_path)["per_class"]
    assert {label: row["support"] for label, row in per_class.items()} == dict.fromkeys(labels, 1) | {"fault": 0}
    lines = run_cli_ok("eval", model_path, data_path).splitlines()
    assert len(lines) < 30 and lines[-1].startswith("and 236 more")


def test_stream_with_unseen_labels_counts_support_in_windows():
    samples = np.repeat([0, 100], 64)[:, None] + np.arange(128)[:, None] % 3
    model = host.train(samples, np.repeat(["a", "b"], 64), model="mlp", window=8, hop=8, epochs=1)
    per_class = host.evaluate(model, samples, np.repeat(["a", "c", "d"], [64, 41, 23])).classification.per_class
    assert {label: row.support for label, row in per_class.items()} == {"a": 8, "b": 0, "c": 5, "d": 3}

import csv
import re

import numpy as np
import pytest
from sklearn.datasets import load_digits

from hebbit import host
from hebbit.codegen.lowering import lower_network
from hebbit.codegen.probes import generate_stress_samples
from hebbit.host.reports.page import html_report
from hebbit.trainer.compose.pipeline import add_feature_extractor
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.mlp import MLP
from hebbit.trainer.prototypes.lvq import LVQ
from hebbit.trainer.prototypes.pca import PCA
from hebbit.trainer.registry import MODELS
from hebbit.trainer.threshold import Threshold
from support.cli import run_cli_json, run_cli_ok
from support.datasets import make_blobs
from support.targets import assert_exact

X, Y = load_digits(return_X_y=True)


def write_table(path, last="label"):
    x, y = make_blobs(120)
    x = np.c_[x, 1000 + x.sum(axis=1)]
    np.savetxt(path, np.c_[x, y], "%.7g", ",", header=f"a,b,c,{last}" if last else "", comments="")
    return x


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if ".prototypes." in model.__module__])
def test_prototype_model_is_saved_scored_and_bit_exact(name, tmp_path):
    data, path = tmp_path / "data.csv", tmp_path / "model.hebbit"
    x = write_table(data)
    host.train(data, model=name, hidden=(3, 3) if name == "som" else (3,), epochs=20).save(path)
    model, scores = host.load(path), run_cli_json("eval", path, data)
    assert model.program.signature.features == ("a", "b", "c")
    assert scores[model.task.metric] == pytest.approx(scores[f"float_{model.task.metric}"], abs=0.005)
    assert len(run_cli_ok("predict", path, data).splitlines()) == 121
    assert_exact(
        model.program,
        np.concatenate([model.program.signature.raw(x[:8]), generate_stress_samples(model.program)[:24]]),
    )


def test_reconstruction_is_printed_in_the_users_units(tmp_path):
    data, path = tmp_path / "data.csv", tmp_path / "model.hebbit"
    x = write_table(data)
    host.train(data, model="pca", hidden=(2,)).save(path)
    header, *rows = csv.reader(run_cli_ok("predict", path, data).splitlines())
    assert header == ["code_0", "code_1", "anomaly", "rebuilt_a", "rebuilt_b", "rebuilt_c"]
    np.testing.assert_allclose(np.array(rows, float)[:, 3:], x, atol=0.15)


@pytest.mark.parametrize("last", ["Species", "kind", ""])
def test_label_under_another_name_does_not_become_a_feature(last, tmp_path):
    write_table(data := tmp_path / "data.csv", last)
    with pytest.raises(InputError, match="looks like a label"):
        host.train(data, model="som")
    model = host.train(data, model="som", label=last or "4")
    assert model.program.signature.inputs == 3
    assert len(model.predict(data)) == 120


def test_last_pixel_column_is_not_detected_as_label(tmp_path):
    for pixels in (X, X[:, :60] > 8):
        np.savetxt(data := tmp_path / "data.csv", pixels, "%d", ",")
        assert host.train(data, model="pca").program.signature.inputs == pixels.shape[1]


@pytest.mark.parametrize(
    ("front", "classifier"), [("pca:20", MLP), ("som:6x6", MLP), ("competitive:30", Threshold), ("autoencoder:12", LVQ)]
)
def test_feature_extractor_precedes_classifier(front, classifier):
    fitted = add_feature_extractor(classifier(epochs=40), front).fit(X[::2], np.array(list("abcdefghij"))[Y[::2]])
    program = lower_network(fitted.network_)
    assert program.signature.labels == tuple("abcdefghij")
    assert np.mean(program.run(X[1::2])["winner"][:, 0] == Y[1::2]) > 0.88
    assert_exact(program, X[:6])


@pytest.mark.parametrize(("model", "front"), [(MLP, "ica:3"), (MLP, "pca:many"), (PCA, "pca:3")])
def test_invalid_feature_extractor_is_rejected(model, front):
    with pytest.raises(InputError, match="front="):
        add_feature_extractor(model(), front)


@pytest.mark.parametrize("x", [X[:300], make_blobs(300)[0]], ids=["images", "table"])
@pytest.mark.parametrize(
    ("name", "section"), [("som", "unit_map"), ("competitive", "prototypes"), ("pca", "reconstructions")]
)
def test_report_has_section_for_each_prototype_model(name, section, x):
    model = host.train(x, model=name)
    section_ids = re.findall(r'<section id="(\w+)"', html_report(model, host.evaluate(model, x)))
    assert section in section_ids
    assert [each for each in section_ids if each in ("unit_map", "prototypes", "reconstructions")] == [section]


def test_pca_of_images_needs_no_piecewise_op():
    """Pixels that hardly vary get tiny decoder weights, whose accumulators must still suit the cheaper scale op."""
    model = host.train(load_digits().data, model="pca", hidden=(8,))
    assert "op.piecewise_linear" not in [op.kind for op in model.program.ops]

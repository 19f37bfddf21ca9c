from pathlib import Path

import numpy as np
import pytest

from hebbit import host
from hebbit.codegen import interpreter
from hebbit.codegen.ir import STATUS, WAITING
from hebbit.codegen.probes import generate_test_inputs

STREAM_PATHS = sorted((Path(__file__).parents[1] / "formats/1").glob("*stream*.hebbit"))


@pytest.mark.parametrize("path", STREAM_PATHS, ids=lambda path: path.stem)
@pytest.mark.parametrize("chunk_size", [2, 1024])
def test_per_hop_evaluation_matches_sample_by_sample_evaluation(path, chunk_size, monkeypatch):
    monkeypatch.setattr(interpreter, "_BATCH_SIZE", chunk_size)
    model = host.load(path)
    samples = generate_test_inputs(model.program, 300)
    outputs = model.program.run(samples)
    expected = outputs[outputs[STATUS][:, 0] != WAITING]
    assert len(expected) > 4
    np.testing.assert_array_equal(interpreter.run_program_per_hop(model.program, samples), expected)
    np.testing.assert_array_equal(interpreter.run_network_per_hop(model.network, samples), model.network.run(samples))

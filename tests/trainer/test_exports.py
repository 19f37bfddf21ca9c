import subprocess
import sys

from hebbit import trainer
from hebbit.trainer.registry import MODELS


def test_package_exports_every_registered_estimator():
    regressors = {model.regressor for model in MODELS.values() if hasattr(model, "regressor")}
    assert {getattr(trainer, name) for name in trainer.__all__} == {*MODELS.values(), *regressors}


def test_importing_errors_does_not_load_numpy():
    code = "import sys, hebbit.trainer.core.errors; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"

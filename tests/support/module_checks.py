"""Scripts that test a generated module from inside MicroPython, for any backend and board."""

import numpy as np

from hebbit.codegen.input_range import count_saturated_inputs
from support.programs import INT32_EXTREMES, make_random_samples

# Passes each case to `predict`, and prints the label or the exception type.
SCRIPT_TEMPLATE = """
import model
from array import array
x = {base_sample}
for case in {cases!r}:
    try:
        print(repr(model.predict(eval(case))))
    except Exception as error:
        print(type(error).__name__)
"""

COMMON_ERRORS = {
    "x[:-1]": "ValueError",
    "x + [0]": "ValueError",
    "[]": "ValueError",
    "array(model.TYPECODE, x[:-1])": "ValueError",
    "array(model.TYPECODE, x + x)": "ValueError",
    "memoryview(array(model.TYPECODE, x))[1:]": "ValueError",
    "bytes(len(x) - 1)": "ValueError",
    "bytearray(4 * len(x))": "ValueError",
    "'7' * len(x)": "TypeError",
    "['7'] * len(x)": "TypeError",
    "[None] * len(x)": "TypeError",
    "[[1]] * len(x)": "TypeError",
    "{i: 1 for i in range(len(x))}": "TypeError",
    "None": "TypeError",
    "0x20000000": "TypeError",
    "iter(x)": "TypeError",
}
INTEGER_ERRORS = {
    "[0.5] + x[1:]": "TypeError",
    "array('f', x)": "TypeError",
    "x[1:] + [65536]": "ValueError",
    "[-32769] + x[1:]": "ValueError",
    "[2**32 + 1] + x[1:]": "ValueError",
    "array('i', [70000] + x[1:])": "ValueError",
}
ERRORS_BY_INPUT_TYPE = {
    "uint8": INTEGER_ERRORS | {"[256] + x[1:]": "ValueError", "array('b', [-1] * len(x))": "ValueError"},
    "int16": INTEGER_ERRORS | {"array('H', [40000] * len(x))": "ValueError"},
    "int32": {case: error for case, error in INTEGER_ERRORS.items() if error == "TypeError"}
    | {f"[{value}] + x[1:]": "ValueError" for value in (2**31, -(2**31) - 1, 2**32 + 1, 2**70)}
    | {"array('I', [2**31] * len(x))": "ValueError"},
    "float32": {"x[1:] + [float('nan')]": "ValueError", "array('f', [float('nan')] + x[1:])": "ValueError"},
}
EQUIVALENT_INPUTS = ["x", "tuple(x)", "array(model.TYPECODE, x)", "memoryview(array(model.TYPECODE, [0] + x))[1:]"]


def make_input_checks(program):
    """Return a script that passes valid and invalid inputs to the module `model`, and its expected output lines."""

    def predict_label(sample):
        return repr(program.signature.labels[program.run([sample])["winner"][0, 0]])

    base_sample, small_sample = make_random_samples(program, 3)[1], np.arange(program.signature.inputs) * 5
    cases = (
        COMMON_ERRORS
        | ERRORS_BY_INPUT_TYPE[program.signature.input_type]
        | dict.fromkeys(EQUIVALENT_INPUTS, predict_label(base_sample))
    )
    for container in ("bytes({})", "bytearray({})", "array('b', {})", "array('i', {})", "memoryview(bytes({}))"):
        cases[container.format(small_sample.tolist())] = predict_label(small_sample)
    if program.signature.input_type == "int32":  # both sides of the limit of MicroPython's small integers
        cases |= {f"[{value}] * len(x)": predict_label([value] * len(base_sample)) for value in INT32_EXTREMES}
    script = SCRIPT_TEMPLATE.format(base_sample=base_sample.tolist(), cases=list(cases))
    samples = make_random_samples(program, 4, seed=1)
    script += f"for sample in {samples.tolist()}:\n    print(model.out_of_range(sample))\n"
    return script, [*cases.values(), *map(str, count_saturated_inputs(program, samples))]

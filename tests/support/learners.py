"""Small Programs with on-device learning, and update sequences for them."""

import numpy as np

from hebbit.codegen.passes.learning import make_last_layer_trainable
from hebbit.codegen.probes import generate_test_inputs
from hebbit.host import train
from support.programs import make_random_classifier


def make_learning_memory(units=37, capacity=4, values=(0, 1)):
    """Return an empty Hopfield Model that can store `capacity` patterns on the device."""
    return train(np.resize(values, (1, units)), model="hopfield", learn=capacity, empty=True)


def make_learning_classifier(rule, seed=0, **options):
    """Return a random classifier Program whose last layer is trained on the device with `rule`."""
    program = make_random_classifier(seed, **options)
    return make_last_layer_trainable(program, rule, generate_test_inputs(program, 50))


def make_mixed_steps(program, count, seed=0):
    """Return `count` repeating samples and their targets: valid, out of range or None. Some have unknown bits."""
    rng = np.random.default_rng(seed)
    samples = generate_test_inputs(program, 7, seed)
    samples[0, -1] = 7
    class_count = len(program.signature.labels)
    choices = [None, -1, class_count, *range(class_count)] if class_count else [None, 0, 1, 1, 1, -1]
    return samples[rng.integers(7, size=count)], [choices[n] for n in rng.integers(len(choices), size=count)]

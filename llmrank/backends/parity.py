"""Comparison of an accelerator's outputs with the reference's, and sample texts to compare on."""

import numpy as np
from numpy.typing import ArrayLike

from llmrank.backends.onnx.session import FloatArray

QUERIES = [
    "how long does sourdough take to rise",
    "what causes the northern lights",
    "Can I cancel a train ticket after the train has left?",
    "symptoms of low iron",
    "python read a file line by line",
    "¿Cuánto dura la garantía de una bicicleta?",
]
PASSAGES = [
    "At 24 °C a sourdough loaf needs four to six hours for its first rise, and about two more "
    "after shaping. In a cold kitchen, allow twice as long; the dough is ready when it has grown "
    "by half.",
    "Auroras appear when charged particles from the Sun follow the Earth's magnetic field into "
    "the upper atmosphere and strike its gases. Oxygen glows green at around 100 km and red "
    "higher up, while nitrogen adds blue and violet. Displays are most frequent near the "
    "equinoxes, and in the years around the peak of the 11-year solar cycle. Northern Norway, "
    "Iceland and Alaska lie under the oval where they are seen on most clear winter nights.",
    "REFUNDS (section 4.2): Flexible fares may be refunded up to 28 days after departure, less a "
    "$10 fee. Advance fares can't be cancelled once the train has left.",
    "Tiredness, pale skin, cold hands and shortness of breath are common signs of iron deficiency.",
    "Use `with open(path) as lines:` and loop over `lines`. The file is read lazily, so its size "
    "doesn't matter. See also: readlines(), which returns a list.",
    "La garantía del cuadro dura cinco años, y la de los demás componentes, dos.",
    "Opening hours: Mon-Fri 9:00-17:30.",
    "Cast iron pans last for generations if they are dried after washing and rubbed with oil. "
    "Bread baked in one takes less time to brown, because the metal holds so much heat. They are "
    "heavy, however, and slow to warm up on a low flame.",
]

CALIBRATION_PAIRS = [(query, passage) for query in QUERIES[::2] for passage in PASSAGES]
CHECK_PAIRS = [
    *((query, passage) for query in QUERIES[1::2] for passage in PASSAGES),
    *((query, " ".join(PASSAGES[::-1])) for query in QUERIES[1::2]),  # exceeds any local window
]

_SIMILARITY_TOLERANCE = 0.1


class UnsupportedModelError(Exception):
    """An accelerator cannot run a model, or does not reproduce the reference's outputs."""


def check_parity(actual: ArrayLike, expected: ArrayLike, tolerance: float) -> None:
    """Check that an accelerator reproduces the reference.

    Args:
        actual: The accelerator's outputs.
        expected: The reference's outputs.
        tolerance: The maximum RMS error, as a fraction of the standard deviation of `expected`.

    Raises:
        UnsupportedModelError: The error exceeds `tolerance` or is NaN, or the shapes differ.
    """
    actual, expected = np.asarray(actual), np.asarray(expected)
    squared_error = np.mean((actual - expected) ** 2) if actual.shape == expected.shape else np.inf
    if not (error := np.sqrt(squared_error) / (expected.std() + 1e-12)) <= tolerance:
        raise UnsupportedModelError(f"its relative error is {error:.3g}, and {tolerance=}")


def check_similarity_parity(actual: FloatArray, expected: FloatArray) -> None:
    """Apply `check_parity` to the similarities among the unit vectors `actual` and `expected`.

    A constant offset changes no ranking, so it does not count as an error.
    """
    actual, expected = (
        (vectors @ vectors.T)[~np.eye(len(vectors), dtype=bool)] for vectors in (actual, expected)
    )
    check_parity(actual - actual.mean(), expected - expected.mean(), _SIMILARITY_TOLERANCE)

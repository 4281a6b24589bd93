"""The releases under which fitted bytes can be read."""

from importlib.metadata import version as release

from meltemi_models.forecasts.forecast import FITTED_FORMAT

PLAIN = f"format {FITTED_FORMAT}, numpy {release('numpy').partition('.')[0]}"
# Pickles of scikit-learn's objects are good for one minor release only. No default model holds any.
WITH_SKLEARN = f"{PLAIN}, scikit-learn {'.'.join(release('scikit-learn').split('.')[:2])}"
READABLE = (PLAIN, WITH_SKLEARN)


def runtime_of(pickled: bytes) -> str:
    return WITH_SKLEARN if b"sklearn" in pickled else PLAIN

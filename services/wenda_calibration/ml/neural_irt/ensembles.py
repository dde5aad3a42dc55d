"""Training and caching of the four MLP ensembles, for θ, log a, b and c."""

import inspect
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from tempfile import NamedTemporaryFile
from zipfile import BadZipFile

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.arrays import Float32Array
from wenda_calibration.ml.mlp import MlpEnsemble
from wenda_calibration.ml.mlp_training import TrainingConfig, train_ensemble
from wenda_calibration.ml.neural_irt.features import compute_features
from wenda_calibration.ml.neural_irt.simulation import simulate_exam
from wenda_calibration.ml.progress import ProgressCallback, ignore_progress, scale_progress

TARGET_SCALES = {"theta": 1.0, "a": 0.5, "b": 1.5, "c": 0.1}  # By parameter.
MEMBER_COUNT = 30
HIDDEN_SIZES = (20, 10)
# Applies to candidates and to items. More examples would only repeat that exam's hyperparameters.
MAX_EXAMPLES_PER_EXAM = 16
TRAINING_CONFIG = TrainingConfig(
    learning_rate=0.01, batch_size=256, steps_per_validation=150, max_validation_count=16, plateau_length=1
)


@dataclass(frozen=True)
class IrtEnsembles:
    by_parameter: dict[str, MlpEnsemble]

    def predict_members(self, parameter: str, features: Float32Array) -> FloatArray:
        """Return each member's estimate of `parameter`: shape (rows, features) to (members, rows)."""
        outputs = self.by_parameter[parameter].predict_members(features)[..., 0]
        estimates: FloatArray = TARGET_SCALES[parameter] * outputs.astype(float)
        return np.exp(estimates) if parameter == "a" else estimates


def train_ensembles(
    exam_count: int = 8000,
    config: TrainingConfig = TRAINING_CONFIG,
    on_progress: ProgressCallback = ignore_progress,
) -> IrtEnsembles:
    """Train the ensembles on `exam_count` simulated exams, from a fixed seed."""
    rng, ensembles = np.random.default_rng(0), {}
    on_stage_progress = scale_progress(on_progress, 1 / (1 + len(TARGET_SCALES)))
    for parameter, examples in _simulate_examples(exam_count, rng, on_stage_progress).items():
        inputs, targets = examples[:, :-1], examples[:, -1:] / np.float32(TARGET_SCALES[parameter])
        centers, scales = inputs.mean(axis=0), inputs.std(axis=0) + np.float32(0.01)
        ensemble = MlpEnsemble.from_random_weights(MEMBER_COUNT, (inputs.shape[1], *HIDDEN_SIZES, 1), rng)
        ensemble = train_ensemble(
            ensemble, (inputs - centers) / scales, targets, config, rng, on_stage_progress
        )
        # Fold the standardization into the first layer, so that only weights need to be stored.
        first_layer = ensemble.layers[0]
        first_layer[..., :-1] /= scales
        first_layer[..., -1] -= first_layer[..., :-1] @ centers
        ensembles[parameter] = ensemble
    return IrtEnsembles(ensembles)


def load_or_train_ensembles(
    cache_directory: Path, on_progress: ProgressCallback = ignore_progress
) -> IrtEnsembles:
    """Load the cached ensembles; train and cache them if the file is missing, outdated or corrupt."""
    with suppress(OSError, EOFError, ValueError, KeyError, BadZipFile):
        return _load_ensembles(cache_directory)
    ensembles = train_ensembles(on_progress=on_progress)
    save_ensembles(ensembles, cache_directory)
    return ensembles


def save_ensembles(ensembles: IrtEnsembles, cache_directory: Path) -> None:
    """Write the cache file atomically, since another process may be reading it."""
    layers = {
        f"{parameter}{depth}": layer
        for parameter, ensemble in ensembles.by_parameter.items()
        for depth, layer in enumerate(ensemble.layers)
    }
    with NamedTemporaryFile(dir=cache_directory, delete=False) as file:
        np.savez(file, allow_pickle=False, **layers)
    Path(file.name).replace(_get_cache_path(cache_directory))


def _load_ensembles(cache_directory: Path) -> IrtEnsembles:
    with _get_cache_path(cache_directory).open("rb") as file:
        layers, depths = np.load(file), range(len(HIDDEN_SIZES) + 1)
        return IrtEnsembles(
            {
                parameter: MlpEnsemble([layers[f"{parameter}{depth}"] for depth in depths])
                for parameter in TARGET_SCALES
            }
        )


def _get_cache_path(cache_directory: Path) -> Path:
    """Return a path named by a hash of the source files of the features, training data and network.

    Editing any of these files invalidates the cache. `inspect.getfile` locates them, so they may be moved.
    """
    definitions = (IrtEnsembles, simulate_exam, compute_features, MlpEnsemble)
    sources = b"".join(Path(inspect.getfile(definition)).read_bytes() for definition in definitions)
    return cache_directory / f"irt-{blake2b(sources, digest_size=6).hexdigest()}.npz"


def _simulate_examples(
    exam_count: int, rng: np.random.Generator, on_progress: ProgressCallback
) -> dict[str, Float32Array]:
    """Return each parameter's training examples (rows, features + 1), with the true value last."""
    examples: dict[str, list[FloatArray]] = {parameter: [] for parameter in TARGET_SCALES}
    for _ in range(exam_count):
        exam = simulate_exam(rng)
        candidate_features, item_features = compute_features(exam.fractions, exam.guessing_mask)
        exam_examples = {
            "theta": (candidate_features, exam.theta),
            "a": (item_features, np.log(exam.a)),
            "b": (item_features, exam.b),
            "c": (item_features[exam.guessing_mask], exam.c[exam.guessing_mask]),
        }
        for parameter, (features, targets) in exam_examples.items():
            examples[parameter].append(
                np.column_stack([features[:MAX_EXAMPLES_PER_EXAM], targets[:MAX_EXAMPLES_PER_EXAM]])
            )
        on_progress(1 / exam_count)
    return {parameter: np.concatenate(arrays).astype(np.float32) for parameter, arrays in examples.items()}

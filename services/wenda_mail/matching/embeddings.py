"""Loading of a sentence embedding model. The `semantic` extra is imported only when a model is configured."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from wenda_mail.matching.sparse import Float32Array
from wenda_runtime.errors import InvalidInputError, get_error_message


class EmbeddingModelError(InvalidInputError):
    """The configured sentence embedding model cannot be loaded."""


@cache
def load_encoder(model: str) -> Callable[[Sequence[str]], Float32Array]:
    """Return a function that embeds texts with `model`, which is a directory or a name on the model hub."""
    try:
        from huggingface_hub import snapshot_download

        from wenda_mail.matching.bert import MODEL_FILE_NAMES, BertEncoder
    except ImportError as error:
        raise EmbeddingModelError("faq.model_extra_missing") from error
    is_directory = Path(model).is_dir()
    if not is_directory and (Path(model).is_absolute() or model.startswith(".")):
        raise EmbeddingModelError("faq.model_directory_missing", model=model)
    try:
        directory = model if is_directory else snapshot_download(model, allow_patterns=list(MODEL_FILE_NAMES))
        return BertEncoder(Path(directory)).encode_texts
    except Exception as error:  # The hub client, the file system and two parsers share no exception type.
        raise EmbeddingModelError(
            "faq.model_unusable", model=model, cause=get_error_message(error)
        ) from error

"""Functions that run in the matching and training processes. The service forwards the pickled matcher."""

import pickle
from collections.abc import Sequence
from functools import cache

from wenda_mail.learning.trainer import FaqMatcher, FaqTrainer
from wenda_mail.learning.training_data import TrainingData
from wenda_mail.matching.cases import MatcherOptions
from wenda_mail.matching.result import MatchResult
from wenda_mail.matching.threshold import Threshold
from wenda_runtime.gc_tuning import tune_gc_for_service

_installed_matchers: list[FaqMatcher] = []  # Empty, or this process's current matcher.


def train_matcher(options: MatcherOptions, training_data: TrainingData) -> bytes:
    """Train a matcher, and return it pickled."""
    return pickle.dumps(_get_trainer(options).train(training_data))


def install_matcher(pickled_matcher: bytes) -> Threshold | None:
    """Replace this process's matcher. Return its threshold, or `None` if the FAQ is empty."""
    faq_matcher: FaqMatcher = pickle.loads(pickled_matcher)
    faq_matcher.match("你好")  # Loads jieba's dictionary before the first mail needs it.
    if not _installed_matchers:
        tune_gc_for_service()
    _installed_matchers[:] = [faq_matcher]
    return faq_matcher.matcher.threshold if faq_matcher.matcher else None


def match_questions(questions: Sequence[str]) -> list[MatchResult]:
    """Match `questions` with the installed matcher."""
    (faq_matcher,) = _installed_matchers
    return [faq_matcher.match(question) for question in questions]


@cache
def _get_trainer(options: MatcherOptions) -> FaqTrainer:
    return FaqTrainer(options)

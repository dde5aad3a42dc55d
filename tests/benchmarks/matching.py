"""Compares Wenda's matchers with BM25 and a TF-IDF linear SVM, on bare questions and on whole mails.

python -m tests.benchmarks.matching DATA_DIRECTORY [SENTENCE_MODEL]
"""

import sys
from itertools import cycle, pairwise, product
from time import process_time

import bm25s
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from tests.benchmarks.matching_datasets import (
    compute_oracle_coverage,
    compute_reply_metrics,
    compute_top1_accuracy,
    load_datasets,
)
from wenda.commands.output import print_table
from wenda_mail.learning.trainer import FaqTrainer
from wenda_mail.matching.cases import Lexicon, MatcherOptions, MatchMethod
from wenda_mail.matching.features import is_han
from wenda_mail.matching.tokenizer import Tokenizer, normalize_for_matching

# Model-written.
CHINESE_MAIL_TEMPLATES = [
    "承辦您好，\n\n午休時間偷空寫的，語句不順請海涵。{}\n\n勞神之處，先行致謝。\n彭淑芬",
    "{}\n\n葉家豪\n信義房屋 租賃管理部 副理\n台北市松山區南京東路五段1號",
    "各位大神好，小白一枚，{} 跪求解答！",
    "來信請益\n您好：\n久聞貴處服務親切。\n{}\n下午我都在開會，回信即可。\n敬祝 業祺\n退休教師 方文山",
]
ENGLISH_MAIL_TEMPLATES = [
    "Hello lovely people,\n\nWriting this on my lunch break. {}\n\nYou're stars.\nBecky",
    "{}\n\nOmar Haddad\nTreasury and Currency Operations\nHaddad & Sons, 12 Mill Lane, Leeds",
    "Hi - total beginner here, go easy on me. {} Massive thanks!",
    "Some advice\nDear Madam,\nYour firm comes highly recommended.\n{}\n"
    "I am in meetings all afternoon.\nCordially,\nH. Bloom",
]
HEADINGS = ("input", "matcher", "top-1", "best coverage", "fit s", "ms", "precision", "coverage", "wrong")
LATENCY_SAMPLE_SIZE = 100
tokenize = Tokenizer(Lexicon()).tokenize  # The peers use the same normalization and segmentation.


def extract_words(text):
    return list(tokenize(text))


def extract_ngrams(text):
    """Return the unigrams and bigrams of Chinese characters or Latin stems."""
    unigrams = [unigram for token in tokenize(text) for unigram in (token if is_han(token) else [token[:5]])]
    return [*unigrams, *map(" ".join, pairwise(unigrams))]


def fit_bm25(texts, labels, extract_terms, neighbor_count):
    """Return the entry ids and a scoring function. An entry's score is the L2 norm over its top cases."""
    index = bm25s.BM25()
    index.index(list(map(extract_terms, texts)), show_progress=False)
    entry_ids, label_indices = np.unique(labels, return_inverse=True)

    def score_question(question):
        case_scores = index.get_scores(extract_terms(question) or [""])
        if neighbor_count == 1:
            entry_scores = np.zeros(len(entry_ids))
            np.maximum.at(entry_scores, label_indices, case_scores)
            return entry_scores
        neighbors = np.argpartition(-case_scores, neighbor_count)[:neighbor_count]
        return np.bincount(label_indices[neighbors], case_scores[neighbors] ** 2, len(entry_ids)) ** 0.5

    return entry_ids, lambda questions: np.array(list(map(score_question, questions)))


def fit_tfidf_svm(texts, labels):
    """Return the entry ids and a scoring function."""
    ngram_range = (2, 5) if "".join(texts[:20]).isascii() else (1, 3)
    features = make_union(
        TfidfVectorizer(
            analyzer="char_wb",
            ngram_range=ngram_range,
            preprocessor=normalize_for_matching,
            sublinear_tf=True,
        ),
        TfidfVectorizer(tokenizer=tokenize, token_pattern=None, ngram_range=(1, 2), sublinear_tf=True),
    )
    model = make_pipeline(features, LinearSVC()).fit(texts, labels)
    return model.classes_, model.decision_function


def measure_cpu_seconds(function, *arguments):
    """Return the result of the call, and its CPU time."""
    start_time = process_time()
    return function(*arguments), process_time() - start_time


def evaluate_peer(dataset, name, inputs, fit_peer, *parameters):
    """Yield a table row for each input. The peer uses its best of four confidence measures."""
    cases, _ = dataset.training_data.build_cases_and_outcomes()
    texts, labels = [case.text for case in cases], [case.entry for case in cases]
    (entry_ids, compute_scores), fit_seconds = measure_cpu_seconds(fit_peer, texts, labels, *parameters)
    for input_name, mails in inputs.items():
        _, seconds = measure_cpu_seconds(
            list, (compute_scores([mail]) for mail in mails[:LATENCY_SAMPLE_SIZE])
        )
        scores = compute_scores(mails)
        predicted_ids = entry_ids[scores.argmax(axis=1)]
        second, first = np.sort(scores)[:, -2:].T
        coverage = max(
            compute_oracle_coverage(predicted_ids, confidences, dataset.expected_ids)
            for confidences in (first, first - second, first - second / 2, 1 - second / first.clip(min=1e-9))
        )
        accuracy = compute_top1_accuracy(predicted_ids, dataset.expected_ids)
        yield input_name, name, accuracy, coverage, fit_seconds, 1000 * seconds / LATENCY_SAMPLE_SIZE, *"---"


def evaluate_bm25(dataset, inputs):
    """Evaluate BM25 with the terms and neighbor count that do best on the bare test questions."""

    def compute_bare_coverage(parameters):
        return next(evaluate_peer(dataset, "BM25", inputs, fit_bm25, *parameters))[
            HEADINGS.index("best coverage")
        ]

    parameter_grid = product((extract_words, extract_ngrams), (1, 10))
    extract_terms, neighbor_count = max(parameter_grid, key=compute_bare_coverage)
    name = f"BM25, {extract_terms.__name__.removeprefix('extract_')}, {neighbor_count}"
    return evaluate_peer(dataset, name, inputs, fit_bm25, extract_terms, neighbor_count)


def evaluate_wenda(dataset, name, inputs, options):
    """Yield a table row for each input."""
    matcher, fit_seconds = measure_cpu_seconds(FaqTrainer(options).train, dataset.training_data)
    for input_name, mails in inputs.items():
        results, seconds = measure_cpu_seconds(list, map(matcher.match, mails))
        predicted_ids = [result.matches[0].faq_id if result.matches else "" for result in results]
        confidences = [min((part.confidence for part in result.parts), default=0) for result in results]
        yield (
            input_name,
            name,
            compute_top1_accuracy(predicted_ids, dataset.expected_ids),
            compute_oracle_coverage(predicted_ids, confidences, dataset.expected_ids),
            fit_seconds,
            1000 * seconds / len(mails),
            *compute_reply_metrics(results, dataset.expected_ids),
        )


def evaluate_matchers(dataset, faq_file_name, sentence_model):
    bare_input = {"bare": dataset.questions}
    if sentence_model:
        options = MatcherOptions(semantic_model=sentence_model)
        yield from evaluate_wenda(dataset, "Wenda, semantic", bare_input, options)
    elif faq_file_name != "faq.csv":
        yield from evaluate_wenda(dataset, "Wenda", bare_input, MatcherOptions())
    else:
        templates = cycle(
            ENGLISH_MAIL_TEMPLATES if dataset.questions[0].isascii() else CHINESE_MAIL_TEMPLATES
        )
        inputs = bare_input | {
            "whole mail": [next(templates).format(question) for question in dataset.questions]
        }
        yield from evaluate_wenda(dataset, "Wenda", inputs, MatcherOptions())
        yield from evaluate_wenda(
            dataset, "Wenda, keyword", bare_input, MatcherOptions(method=MatchMethod.KEYWORD)
        )
        yield from evaluate_bm25(dataset, inputs)
        yield from evaluate_peer(dataset, "SVM", inputs, fit_tfidf_svm)


def main(data_directory, sentence_model=None):
    # Warm up the dictionary, the compiled kernels and the model, so that no fit time includes loading them.
    warmup_dataset = next(load_datasets(data_directory, "faq-3shot.csv"))
    FaqTrainer(MatcherOptions(semantic_model=sentence_model)).train(warmup_dataset.training_data)
    for faq_file_name in ("faq.csv", "faq-3shot.csv"):
        for dataset in load_datasets(data_directory, faq_file_name):
            rows = [
                [round(float(cell), 2) if isinstance(cell, float) else cell for cell in row]
                for row in sorted(evaluate_matchers(dataset, faq_file_name, sentence_model))
            ]
            print_table(HEADINGS, rows, f"{dataset.name}, {faq_file_name}")


if __name__ == "__main__":
    main(*sys.argv[1:])

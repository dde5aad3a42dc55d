"""Clusters of unanswered questions. Each suggests a new entry, or questions to label together."""

from collections.abc import Sequence
from dataclasses import dataclass

from wenda_mail.learning.training_data import FeedbackRecord
from wenda_mail.matching.cases import Lexicon
from wenda_mail.matching.clauses import split_clauses
from wenda_mail.matching.clustering import cluster_questions
from wenda_mail.matching.matcher import MAX_CHARACTERS
from wenda_mail.matching.question_splitter import extract_question
from wenda_mail.matching.small_talk import SmallTalkClassifier
from wenda_mail.matching.tokenizer import Tokenizer

MAX_CLUSTERED_QUESTIONS = 10_000  # The most recent ones. Older questions are included as these get labels.


@dataclass(frozen=True)
class EntrySuggestion:
    """One cluster. The field names are the keys of the JSON output."""

    group: str  # The id of the mail that leads the cluster.
    customers: int  # The number of distinct senders.
    question: str  # The leader's question.
    mails: dict[str, str]  # Each member's question, by mail id.


def suggest_entries(records: Sequence[FeedbackRecord], lexicon: Lexicon) -> list[EntrySuggestion]:
    """Cluster the questions of `records`. Return the clusters with the most customers first."""
    if not records:
        return []
    tokenizer = Tokenizer(lexicon)
    texts = [record.question[:MAX_CHARACTERS] for record in records]
    classifier = SmallTalkClassifier.from_question_clauses(
        [
            clause.tokens
            for text in texts
            for clause in split_clauses(text, tokenizer)
            if clause.has_intent_cue
        ]
    )
    questions = [extract_question(text, tokenizer, classifier) for text in texts]
    suggestions = [
        EntrySuggestion(
            group=records[indices[0]].mail_id,
            customers=len({records[index].customer for index in indices}),
            question=questions[indices[0]].text,
            mails={records[index].mail_id: questions[index].text for index in indices},
        )
        for indices in cluster_questions([question.tokens for question in questions])
    ]
    return sorted(suggestions, key=lambda suggestion: -suggestion.customers)

"""`wenda faq match`, `ask`, `replay` and `conflicts`: test a FAQ without sending or storing anything."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from wenda.commands.database_access import run_query
from wenda.commands.options import JsonFlag
from wenda.commands.output import print_json, print_records, print_table, print_text, show_progress
from wenda_mail import api as mail
from wenda_runtime.errors import InvalidInputError

FaqOption = Annotated[
    Path | None, typer.Option("--faq", help="A FAQ file. Without one, the stored FAQ is used.")
]
LexiconOption = Annotated[Path | None, typer.Option("--lexicon", help="A lexicon file.")]
MethodOption = Annotated[
    mail.MatchMethod | None, typer.Option(help="By default WENDA_MATCH_METHOD, or linear.")
]
PrecisionOption = Annotated[
    float | None, typer.Option(min=0.5, max=0.9999, help="By default WENDA_PRECISION, or 0.95.")
]
SemanticModelOption = Annotated[
    str | None, typer.Option(help="A sentence embedding model: its name on the hub, or its directory.")
]

app = typer.Typer()


@app.command("match")
def match_questions(
    questions: Path,
    faq_path: FaqOption = None,
    lexicon_path: LexiconOption = None,
    method: MethodOption = None,
    precision: PrecisionOption = None,
    semantic_model: SemanticModelOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Match each row of a table's `question` column."""
    texts = mail.read_question_column(questions)
    training_data = _load_training_data(faq_path, lexicon_path)
    matcher = mail.FaqTrainer(_build_matcher_options(method, precision, semantic_model)).train(training_data)
    _print_match_results(texts, map(matcher.match, texts), as_json)


@app.command("replay")
def replay_history(
    history: Path,
    faq_path: FaqOption = None,
    lexicon_path: LexiconOption = None,
    method: MethodOption = None,
    precision: PrecisionOption = None,
    semantic_model: SemanticModelOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Match each row of a table of `question` and `expected_id`, learning as the service would."""
    training_data = _load_training_data(faq_path, lexicon_path)
    rows = mail.read_labeled_questions(history, training_data)
    results = mail.replay_history(
        training_data, rows, _build_matcher_options(method, precision, semantic_model)
    )
    _print_match_results([question for question, _ in rows], results, as_json)


@app.command("ask")
def match_question(
    question: str,
    faq_path: FaqOption = None,
    lexicon_path: LexiconOption = None,
    method: MethodOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Match one question, and explain the result."""
    trainer = mail.FaqTrainer(_build_matcher_options(method))
    result = trainer.train(_load_training_data(faq_path, lexicon_path)).match(question)
    if as_json:
        print_json(_to_json(result))
        return
    print_text(
        f"Reply with {', '.join(result.entries)}." if result.entries else f"Escalate: {result.reason}."
    )
    for part in result.parts:
        scores = ", ".join(f"{match.faq_id} {match.score:.2f}" for match in part.matches)
        print_text(f"\n{part.text}\n  confidence {part.confidence:.2f}, threshold {result.threshold:.2f}")
        print_text(f"  best entries: {scores}")
        print_text(f"  top words: {', '.join(part.words)}")
        for case in part.nearest:
            source = case.phrasing or f"mail {case.mail_id}"
            print_text(f"  nearest case: {source} ({case.faq_id or 'no entry'}, {case.similarity:.2f})")


@app.command("conflicts")
def list_conflicts(
    faq_path: FaqOption = None, lexicon_path: LexiconOption = None, as_json: JsonFlag = False
) -> None:
    """List phrasings that seem to belong to another entry, and entries that overlap."""
    conflicts = mail.find_training_conflicts(_load_training_data(faq_path, lexicon_path))
    print_records(conflicts, ("kind", "entry", "other", "text", "mail_id"), as_json, "No conflicts.")


def _load_training_data(faq_path: Path | None, lexicon_path: Path | None) -> mail.TrainingData:
    if faq_path:
        return mail.read_training_data(faq_path, lexicon_path)
    if lexicon_path:
        raise InvalidInputError("cli.lexicon_needs_faq")
    return run_query(mail.load_training_data)


def _build_matcher_options(
    method: mail.MatchMethod | None, precision: float | None = None, semantic_model: str | None = None
) -> mail.MatcherOptions:
    """Return the configured options, overridden by those that are not `None`."""
    from wenda.settings import load_settings

    defaults = load_settings().matching
    return mail.MatcherOptions(
        precision or defaults.precision, method or defaults.method, semantic_model or defaults.semantic_model
    )


def _to_json(result: mail.MatchResult) -> dict[str, object]:
    return {"action": "reply" if result.entries else "escalate"} | vars(result)


def _print_match_results(
    questions: Sequence[str], results: Iterable[mail.MatchResult], as_json: bool
) -> None:
    rows, reply_count = [], 0
    with show_progress("Matching", len(questions)) as on_progress:
        for question, result in zip(questions, results, strict=True):
            on_progress(1)
            if as_json:
                print_json(_to_json(result))
                continue
            confidence = min((part.confidence for part in result.parts), default=None)
            best_entries = ", ".join(match.faq_id for match in result.matches)
            rows.append((question, ", ".join(result.entries), result.reason, confidence, best_entries))
            reply_count += bool(result.entries)
    if not as_json:
        print_table(("question", "reply with", "reason", "confidence", "best entries"), rows)
        print_text(f"{reply_count} of {len(rows)} would be answered automatically.")

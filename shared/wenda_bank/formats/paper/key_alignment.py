"""Pairs key entries with their questions. Numbers may restart, so it first pairs runs of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, starmap

from wenda_bank.formats.paper.features import compute_fingerprint
from wenda_bank.formats.paper.key_entries import is_key_text, pair_answers
from wenda_bank.formats.paper.rich_text import DocumentLine
from wenda_bank.formats.paper.sections import Section
from wenda_bank.formats.paper.segmenter import KeyEntry, Paper, Question
from wenda_bank.question_types import parse_question_type, parse_truth_value
from wenda_runtime.i18n import LocalizedText

_MIN_AGREEMENT = 0.7  # The fraction of a run's entries that must fit a run of questions.
_STEM_PREFIX_LENGTH = 10


@dataclass(eq=False)
class _QuestionRun:
    """Consecutive questions, up to the next restart of the numbering."""

    questions: list[Question] = field(default_factory=list)
    questions_by_number: dict[int | None, list[Question]] = field(default_factory=dict)
    needs_key: bool = False  # It has a question without an answer, and has not been given a key since.


def align_key(paper: Paper) -> list[KeyEntry]:
    """Append each entry to the `entries` of its question, and return the entries that match no question."""
    unmatched_entries: list[KeyEntry] = []
    runs: list[_QuestionRun] = []
    added_count = 0
    for question_count, key in groupby(paper.entries, lambda entry: entry.question_count):
        first_index = max(len(runs) - 1, 0)
        for question in paper.questions[added_count:question_count]:
            _add_question(runs, question)
        candidates = [run for index, run in enumerate(runs) if run.needs_key or index >= first_index]
        entries = _number_entries(list(key), paper.questions[added_count:question_count], unmatched_entries)
        unmatched_entries += _align_runs(list(_split_runs(entries, candidates)), candidates)
        added_count = question_count
    return unmatched_entries


def _add_question(runs: list[_QuestionRun], question: Question) -> None:
    previous = runs[-1].questions[-1] if runs else None
    is_restart = previous is None or (
        question.number is not None
        and question.number <= (previous.number or 0)
        and (question.number == 1 or question.section is not previous.section)
    )
    if is_restart:
        runs.append(_QuestionRun())
    runs[-1].questions.append(question)
    runs[-1].questions_by_number.setdefault(question.number, []).append(question)
    runs[-1].needs_key |= not question.has_inline_answer


def _number_entries(
    entries: Sequence[KeyEntry], questions: Sequence[Question], unmatched_entries: list[KeyEntry]
) -> Iterator[KeyEntry]:
    """Expand each sequence such as `BADC` that has exactly one answer for each question of its section."""
    for (is_numbered, section), group in groupby(
        entries, lambda entry: (entry.number is not None, entry.section)
    ):
        members = list(group)
        if is_numbered:
            yield from members
            continue
        section_questions = [
            question for question in questions if _compare_sections(section, question.section) > 0
        ]
        numbers = [question.number or 0 for question in section_questions or questions]
        answers = pair_answers(numbers, " ".join(entry.lines[0].text for entry in members))
        yield from (
            replace(members[0], number=number, lines=[DocumentLine(text)]) for number, text in answers
        )
        if not answers:
            unmatched_entries += members


def _split_runs(entries: Iterator[KeyEntry], candidates: Sequence[_QuestionRun]) -> Iterator[list[KeyEntry]]:
    run: list[KeyEntry] = []
    numbers: set[int | None] = set()
    for entry in entries:
        is_restart = (
            run
            and entry.section is not run[-1].section
            and (
                (entry.number or 0) < (run[-1].number or 0)
                or any(
                    _compare_sections(entry.section, other.questions[0].section) > 2
                    for other in candidates[1:]
                )
            )
        )
        if entry.number in numbers or is_restart:
            yield run
            run, numbers = [], set()
        run.append(entry)
        numbers.add(entry.number)
    if run:
        yield run


def _align_runs(
    entry_runs: Sequence[list[KeyEntry]], candidates: Sequence[_QuestionRun]
) -> Iterator[KeyEntry]:
    """Assign the runs of one key, and yield the entries that match no question."""
    keyless_runs = [run for run in candidates if run.needs_key]
    is_one_to_one = len(keyless_runs) == len(entry_runs) and all(
        map(_score_run, entry_runs, keyless_runs, strict=False)
    )
    remaining_signatures = Counter(map(_get_run_signature, entry_runs))
    previous_run = candidates[-1] if candidates else None
    for index, entries in enumerate(entry_runs):
        if len(candidates) == 1 or (entries[0].is_explanation and previous_run):
            best_runs = [previous_run] if previous_run else []
        else:
            best_runs = [keyless_runs[index]] if is_one_to_one else _find_best_runs(entries, candidates)
        if not best_runs:
            yield from entries
            continue
        # Equally good runs are taken in order, which is safe only if the key has a run for each of them.
        is_ambiguous = 1 < len(best_runs) != remaining_signatures[_get_run_signature(entries)]
        remaining_signatures[_get_run_signature(entries)] -= 1
        previous_run = best_runs[0]
        yield from _assign_entries(entries, previous_run, is_ambiguous=is_ambiguous)


def _get_run_signature(entries: Sequence[KeyEntry]) -> tuple[object, ...]:
    return entries[0].section.name, len(entries), entries[-1].number, _classify_entry(entries[0])


def _find_best_runs(entries: Sequence[KeyEntry], candidates: Sequence[_QuestionRun]) -> list[_QuestionRun]:
    scores = [_score_run(entries, run) for run in candidates]
    best_score = max(scores, default=())
    return [run for run, score in zip(candidates, scores, strict=True) if score and score == best_score]


def _score_run(entries: Sequence[KeyEntry], run: _QuestionRun) -> tuple[int, ...]:
    """Return how well `entries` fit `run`, in order of importance. The tuple is empty if they do not fit."""
    pairs = [
        (entry, question)
        for entry in entries
        for question in run.questions_by_number.get(entry.number, ())[:1]
    ]
    if sum(_can_answer(entry, question) for entry, question in pairs) < _MIN_AGREEMENT * len(entries):
        return ()
    section_agreement = _compare_sections(pairs[0][0].section, pairs[0][1].section)
    is_copy = 2 * sum(starmap(_is_repeated_in, pairs)) > len(pairs)
    if section_agreement < 0 and not is_copy:
        return ()
    return is_copy, section_agreement, run.needs_key, len(pairs) == len(run.questions) == len(entries)


def _compare_sections(key_section: Section, section: Section) -> int:
    """Return a positive score if two headings agree, a negative one if they conflict, and else 0."""
    types = [parse_question_type(heading.type_name) for heading in (key_section, section)]
    has_same_name = bool(section.name) and (key_section.name == section.name or (types[0] or "") == types[1])
    if key_section.ordinal and key_section.level == section.level:
        return 2 + has_same_name if key_section.ordinal == section.ordinal else 1 if has_same_name else -1
    return 1 if has_same_name else -1 if all(types) and not {"single", "multiple"}.issuperset(types) else 0


def _classify_entry(entry: KeyEntry) -> str:
    text = entry.lines[0].text.strip()
    return "text" if not is_key_text(text) else "truth" if parse_truth_value(text) else "letters"


def _can_answer(entry: KeyEntry, question: Question) -> bool:
    kind = _classify_entry(entry)
    if kind != "letters":
        return kind == "text" or not question.has_options
    # The options may also be shared, or in a picture.
    is_choice = parse_question_type(question.section.type_name) in ("single", "multiple")
    return question.has_options or is_choice or bool(question.passage_lines)


def _is_repeated_in(entry: KeyEntry, question: Question) -> bool:
    """Return whether `entry` starts with the stem of `question`."""
    prefixes = [
        compute_fingerprint(lines[0].text)[:_STEM_PREFIX_LENGTH] for lines in (entry.lines, question.lines)
    ]
    return prefixes[0] == prefixes[1] != ""


def _assign_entries(
    entries: Sequence[KeyEntry], run: _QuestionRun, *, is_ambiguous: bool
) -> Iterator[KeyEntry]:
    """Give `entries` to the questions of `run`, and yield those whose number it lacks."""
    surplus_entries = [entry for entry in entries if entry.number not in run.questions_by_number]
    shifted_ids = _find_shifted_questions(entries, run, has_surplus=bool(surplus_entries))
    for entry in entries:
        questions = run.questions_by_number.get(entry.number, [])
        repeated = [question for question in questions if _is_repeated_in(entry, question)]
        for question in repeated[:1] or questions:
            question.entries.append(entry)
            if repeated or question.has_inline_answer:
                continue
            if is_ambiguous or len(questions) > 1:
                question.draft_reason = LocalizedText("paper.ambiguous_key_entry", number=entry.number)
            elif id(question) in shifted_ids:
                question.draft_reason = LocalizedText("paper.numbering_differs_from_key")
    run.needs_key = False
    yield from surplus_entries


def _find_shifted_questions(entries: Sequence[KeyEntry], run: _QuestionRun, *, has_surplus: bool) -> set[int]:
    """Return the `id` of each question whose number may not be the one that the key uses for it."""
    numbers = [entry.number or 0 for entry in entries]
    questions = run.questions
    # A key that counts questions has a surplus entry if the paper repeats or omits a number.
    if has_surplus and max(numbers) > max(question.number or 0 for question in questions):
        for index, question in enumerate(questions):
            if question.number is None or len(run.questions_by_number[question.number]) > 1:
                return set(map(id, questions[index:]))
    # It ends early, with as many entries as there are questions, if the paper skips a number.
    if has_surplus and len(entries) == len(questions):
        pairs = zip(questions, sorted(numbers), strict=True)
        return {id(question) for question, number in pairs if question.number != number}
    return set()

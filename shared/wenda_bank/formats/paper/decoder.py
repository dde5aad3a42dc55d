"""Labels the lines of a paper by beam search for the reading with the lowest total cost.

A reading costs nothing if numbers run on, each question has one set of options and one answer, counts agree
with the headings, and each key entry follows its question. Each departure from that adds a cost, so a
malformed number is accepted when the alternative is a question with two answers, and a well-formed one is
rejected when it belongs to a list inside a solution. The costs are set by hand. Their unit is arbitrary:
1 is unusual, 3 is rare, and 5 contradicts the layout.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from heapq import nsmallest
from typing import NamedTuple

from wenda_bank.formats.paper.features import LineFeatures
from wenda_bank.formats.paper.numbers import NumberLabel
from wenda_bank.formats.paper.sections import Section

BEAM_WIDTH = 12
BEAM_MARGIN = 9  # A reading that costs this much more than the best one is dropped.
_CONTRADICTION = 5
_CLOZE_STYLE = "cloze"
_PART_STYLES = ("parentheses", "bracket")  # These usually number the parts of a question.


class Label(Enum):
    HEADING = auto()
    KEY_HEADING = auto()
    PASSAGE = auto()
    QUESTION = auto()
    UNNUMBERED_QUESTION = auto()
    KEY_ENTRY = auto()
    CLOZE_ENTRY = auto()  # A key entry for a blank in a passage, which has no question of its own.
    TEXT = auto()  # Continues the open block: a stem, an option, a solution or a passage.
    NOISE = auto()


class _State(NamedTuple):
    """What the lines so far imply for the next line."""

    block: Label = Label.NOISE  # The label of the line that opened the current block.
    is_in_key: bool = False  # A key heading, and no question since.
    heading: str = ""  # "new" or "repeated" if there was a heading since the last question or entry.
    question_number: int = 0
    question_style: str = ""
    unnumbered_count: int = 0  # Questions since the last numbered one, up to 3.
    entry_number: int = 0  # 0 unless an entry follows the last question.
    entry_style: str = ""
    list_number: int = 0  # The last number of a list inside the current block.
    has_parts: bool = False  # The current block has parts that are numbered (1), (2).
    has_options: bool = False
    has_answer: bool = False
    is_in_solution: bool = False
    has_ordinal_list: bool = False  # The current block has a list that is numbered 一、二、.
    remaining_count: int | None = None  # The questions that the heading announces, less those so far.
    # Readings that differ only in the fields below are merged.
    ordinal_number: int = 0
    max_number: int = 0
    first_unanswered_number: int = 0
    unanswered_count: int = 0  # The consecutive questions without an answer, up to the last one.

    def open_block(self, block: Label) -> _State:
        return self._replace(
            block=block,
            list_number=0,
            has_parts=False,
            has_options=False,
            has_answer=False,
            is_in_solution=False,
            has_ordinal_list=False,
        )


_MERGE_FIELD_COUNT = _State._fields.index("ordinal_number")

type _Transition = tuple[Label, float, _State]
type _LabelPath = tuple[Label, _LabelPath] | None  # A linked list, from the last label backward.


class _Reading(NamedTuple):
    cost: float
    state: _State
    path: _LabelPath


def decode_labels(features: Sequence[LineFeatures]) -> list[Label]:
    """Return a label for each line."""
    beam = [_Reading(0, _State(), None)]
    for line in features:
        readings: dict[tuple[object, ...], _Reading] = {}
        for cost, state, path in beam:
            for label, label_cost, labeled_state in _list_transitions(state, line):
                content_cost, next_state = _consume_content(labeled_state, line, label)
                total_cost = cost + label_cost + content_cost
                merge_key = next_state[:_MERGE_FIELD_COUNT]
                if merge_key not in readings or total_cost < readings[merge_key].cost:
                    readings[merge_key] = _Reading(total_cost, next_state, (label, path))
        beam = nsmallest(BEAM_WIDTH, readings.values(), key=lambda reading: reading.cost)
        beam = [reading for reading in beam if reading.cost <= beam[0].cost + BEAM_MARGIN]
    path = min(beam, key=lambda reading: reading.cost + _compute_final_cost(reading.state)).path
    labels = []
    while path:
        label, path = path
        labels.append(label)
    return labels[::-1]


def _list_transitions(state: _State, line: LineFeatures) -> Iterator[_Transition]:
    if line.line.starts_question:
        yield _start_question(state, line, line.label) if line.label else _start_unnumbered_question(state)
        return
    if line.line.starts_question is False:
        yield Label.TEXT, 0, state
        return
    if line.is_boilerplate:
        yield Label.NOISE, 0, state
        return
    if line.label:
        yield _start_question(state, line, line.label)
    if line.may_start_unnumbered_question:
        yield _start_unnumbered_question(state)
    if line.section:
        yield _start_section(state, line, line.section)
    if line.may_start_passage:
        yield _start_passage(state, line)
    yield from _list_key_transitions(state, line)
    yield _continue_block(state, line)


def _list_key_transitions(state: _State, line: LineFeatures) -> Iterator[_Transition]:
    if line.answers and line.line.cells and line.is_key_like and state.heading and not state.is_in_key:
        yield Label.KEY_ENTRY, 0, state  # A filled answer grid above its questions.
    elif line.answers and _is_cloze_key(state, line):
        yield _start_cloze_entry(state, line)
    elif state.question_style:
        if line.may_be_key_heading:
            yield _start_key(state, line)
        if line.answers:
            yield _start_entry(state, line)
        elif line.unnumbered_key:
            yield from _start_unnumbered_key(state, line)


def _start_question(state: _State, line: LineFeatures, label: NumberLabel) -> _Transition:
    cost = _compute_numbering_cost(state, label.number) + _compute_key_exit_cost(state, label.number)
    if label.style != state.question_style:
        is_part_style = label.style in _PART_STYLES
        if is_part_style and state.block is Label.QUESTION:
            cost += _CONTRADICTION
        elif state.question_style or is_part_style:
            cost += 0.5 if state.heading and not is_part_style else 1
    cost += label.is_ambiguous * (0.7 if label.number < 1900 or state.question_number else 9) + 0.2 * (
        not line.has_question_cue
    )
    cost += 3 * line.is_instruction + 3 * line.is_repeated + 7 * line.is_key_like
    next_state = _open_question(state, label.number)._replace(
        question_number=label.number,
        question_style=label.style,
        unnumbered_count=0,
        max_number=max(state.max_number, label.number),
    )
    return Label.QUESTION, cost, next_state


def _start_unnumbered_question(state: _State) -> _Transition:
    cost = (1 if state.unnumbered_count else 3.5) + 2 * state.is_in_key
    next_state = _open_question(state, state.question_number + 1)._replace(
        unnumbered_count=min(state.unnumbered_count + 1, 3), question_style=state.question_style or "none"
    )
    return Label.UNNUMBERED_QUESTION, cost, next_state


def _open_question(state: _State, number: int) -> _State:
    unanswered_count = 0 if state.entry_number else state.unanswered_count
    return state.open_block(Label.QUESTION)._replace(
        is_in_key=False,
        heading="",
        entry_number=0,
        remaining_count=None if state.remaining_count is None else max(state.remaining_count - 1, -1),
        first_unanswered_number=state.first_unanswered_number if unanswered_count else number,
        unanswered_count=unanswered_count + 1,
    )


def _compute_numbering_cost(state: _State, number: int) -> float:
    step = number - state.question_number
    if 1 <= step <= 1 + state.unnumbered_count:
        return 0
    if state.heading or not state.question_number:
        return 0 if number == 1 else 1.5 if number < 1900 else 3
    if number == 1:
        return 4.5 if state.block is Label.QUESTION else 2
    return 3.5 if step == 0 else 2.5 if 1 < step <= 3 else 3.5 if 1 < step <= 10 else _CONTRADICTION


def _compute_key_exit_cost(state: _State, number: int) -> float:
    """Return the cost of question `number` directly after a key heading or a key entry."""
    if not state.entry_number:
        return 3 if state.is_in_key else 0
    # A key that ends before the last question is probably still running.
    cost = 1.5 * (state.entry_number < state.question_number)
    if number == state.entry_number + 1 <= state.question_number:
        cost += 2
    if state.is_in_key and state.heading != "new" and number != state.question_number + 1:
        cost += 1.5
    return cost


def _start_section(state: _State, line: LineFeatures, section: Section) -> _Transition:
    cost = _compute_count_cost(state) + (line.may_be_key_heading and not state.is_in_key)
    if not section.is_certain:
        is_next = section.ordinal_number == state.ordinal_number + 1 or (state.is_in_key and line.is_repeated)
        if is_next or (section.ordinal != "一" and not state.is_in_solution):  # A list would start at 一.
            cost += 2.5 if state.has_ordinal_list else 0.3
        else:
            cost += 2.5 if state.has_ordinal_list else 1.2
        cost += line.has_question_cue or (state.is_in_solution and len(line.line.text) > 60)
    next_state = state.open_block(Label.HEADING)._replace(
        heading="repeated" if line.is_repeated else "new",
        # The count of a part includes the questions of its sections, so it is not checked.
        remaining_count=None if section.level == "part" or state.is_in_key else section.question_count,
        ordinal_number=section.ordinal_number or state.ordinal_number,
    )
    return Label.HEADING, cost, next_state


def _compute_count_cost(state: _State) -> float:
    return 1.5 if state.remaining_count and not state.heading else 0


def _start_passage(state: _State, line: LineFeatures) -> _Transition:
    if line.passage_numbers:
        is_next = line.passage_numbers.start in (1, state.question_number + 1, state.entry_number + 1)
        cost = 0.0 if is_next else 1.5
    else:  # "Read the text" may also be part of a stem.
        cost = 2 if state.block is Label.QUESTION and not (state.has_options or state.is_in_solution) else 0.5
    return Label.PASSAGE, cost, state.open_block(Label.PASSAGE)


def _start_key(state: _State, line: LineFeatures) -> _Transition:
    next_state = state.open_block(Label.KEY_HEADING)._replace(
        is_in_key=True, heading="", entry_number=0, remaining_count=None
    )
    return Label.KEY_HEADING, _compute_count_cost(state) + 2 * _is_own_marker(state, line), next_state


def _is_own_marker(state: _State, line: LineFeatures) -> bool:
    """Return whether 【答案】 or 解析 on a line of its own belongs to the open block, and heads no key."""
    return bool(line.marker_fields) and (state.unanswered_count <= 1 or bool(state.entry_number))


def _start_entry(state: _State, line: LineFeatures) -> _Transition:
    first_number, last_number = line.answers[0].number, line.answers[-1].number
    is_in_cloze_key = state.block is Label.KEY_ENTRY and state.entry_style == _CLOZE_STYLE
    if is_in_cloze_key and first_number == state.entry_number + 1 and not line.has_question_cue:
        return _start_cloze_entry(state, line)
    is_evident = line.is_key_like or line.is_repeated or line.is_solution_label
    cost = _compute_entry_numbering_cost(state, line, first_number)
    if not (state.is_in_key or state.entry_number):  # No heading announces this key.
        has_group = line.has_key_prefix and state.unanswered_count > 1
        cost += 0 if has_group or line.is_solution_label else 1.5 if is_evident else 4
    if last_number > state.max_number + state.unnumbered_count:
        cost += 1 if is_evident else 4
    if not is_evident:
        cost += 0.2 + 1.5 * (state.heading == "new") + 1.5 * (not state.unanswered_count)
        cost += 3 * bool(line.line.cells) + 0.8 * line.has_blank
        cost += 0.7 * (line.label is not None and line.label.is_ambiguous and state.block is Label.KEY_ENTRY)
    style = line.label.style if line.label else ""
    if style in _PART_STYLES and style not in (state.question_style, state.entry_style):
        cost += 1 if state.block in (Label.KEY_HEADING, Label.HEADING) else _CONTRADICTION
    if state.block is Label.QUESTION and state.has_answer and not is_evident:
        cost += 2
    next_state = state.open_block(Label.KEY_ENTRY)._replace(
        heading="",
        entry_number=max(last_number, 1),
        entry_style=style,
        is_in_key=state.is_in_key or (line.is_repeated and not state.entry_number),
        has_options=not line.is_repeated,  # Only an entry that repeats its question has options.
        is_in_solution=line.is_key_like or line.has_key_prefix,
    )
    return Label.KEY_ENTRY, cost, next_state


def _is_cloze_key(state: _State, line: LineFeatures) -> bool:
    """Return whether `line` answers the blanks of a passage that no numbered questions follow."""
    is_below_passage = state.block in (Label.PASSAGE, Label.HEADING) and not state.is_in_key
    is_below_passage &= state.heading != "repeated"
    return (
        line.has_key_prefix and is_below_passage and line.answers[0].number != state.first_unanswered_number
    )


def _start_cloze_entry(state: _State, line: LineFeatures) -> _Transition:
    number = line.answers[-1].number
    next_state = state.open_block(Label.KEY_ENTRY)._replace(
        heading="",
        question_number=number,
        question_style=state.question_style or "stop",
        entry_number=number,
        entry_style=_CLOZE_STYLE,
        is_in_solution=True,
        remaining_count=None,
        max_number=max(state.max_number, number),
    )
    return Label.CLOZE_ENTRY, 0, next_state


def _compute_entry_numbering_cost(state: _State, line: LineFeatures, number: int) -> float:
    step = number - state.entry_number
    is_first_number = number in (1, state.first_unanswered_number)
    if line.is_solution_label or (step == 1 and state.entry_number):
        return 0
    if not state.entry_number:
        return 0 if number == state.first_unanswered_number or (number == 1 and state.is_in_key) else 2
    if state.heading:
        return 0 if is_first_number else 1
    if line.is_key_like or line.is_repeated:
        return 1
    if is_first_number:  # Worked solutions follow a list of keys.
        return 1.5 if state.entry_number >= state.question_number else 3
    if step < 0 and state.entry_number >= state.question_number:
        return 2.5
    return 1.5 if 1 < step <= 3 else 2.5 if step > 0 else 4


def _start_unnumbered_key(state: _State, line: LineFeatures) -> Iterator[_Transition]:
    symbols = [symbol for symbol in line.unnumbered_key if symbol.isalpha() or symbol in "√×"]
    # The key of one question has no letter twice, and its letters are in order.
    is_sequence = symbols != sorted(set(symbols)) and state.unanswered_count > 2
    is_announced = state.is_in_key and state.block in (Label.KEY_HEADING, Label.HEADING)
    is_continued = state.block is Label.KEY_ENTRY and state.has_answer and not line.has_key_prefix
    if is_announced or (is_sequence and (line.has_key_prefix or is_continued)):
        next_state = state.open_block(Label.KEY_ENTRY)._replace(
            heading="", entry_number=state.question_number, has_answer=True, is_in_solution=True
        )
        yield Label.KEY_ENTRY, -0.5, next_state


def _continue_block(state: _State, line: LineFeatures) -> _Transition:
    cost = 0.0
    is_inside_block = state.block in (Label.QUESTION, Label.KEY_ENTRY)
    if label := line.label:
        cost, state = _continue_list(state, line, label)
        if state.is_in_solution and line.leads_to_options and label.style == state.question_style:
            cost += 4 if line.has_question_cue else 1.5
    if line.is_key_like and (len(line.answers) > 1 or line.is_numbered):
        cost += 4 if len(line.answers) > 1 else 2
    if section := line.section:
        is_after_options = state.has_options and not state.is_in_solution and state.block is Label.QUESTION
        cost += 4 if section.is_certain else 2 if is_after_options else 0.6 if is_inside_block else 1.5
        state = state._replace(has_ordinal_list=is_inside_block and not section.is_certain)
    if line.may_start_passage:
        cost += 2 if line.passage_numbers else 1
    if line.may_be_key_heading and not _is_own_marker(state, line):
        cost += 2 if line.marker_fields or "答案" in line.line.text else 0.8
    return Label.TEXT, cost + 4 * line.is_solution_label, state


def _continue_list(state: _State, line: LineFeatures, label: NumberLabel) -> tuple[float, _State]:
    """Return the cost of reading a numbered line as ordinary text, or as an item of a nested list."""
    is_inside_block = state.block in (Label.QUESTION, Label.KEY_ENTRY)
    is_part = label.style in _PART_STYLES and label.style != state.question_style
    if label.is_ambiguous or line.is_instruction or (is_part and state.block is not Label.HEADING):
        is_next_number = label.number == (state.entry_number or state.question_number) + 1
        is_in_sequence = is_next_number or label.number == state.list_number + 1 > 2
        if label.style == "bare" and is_in_sequence and not (state.is_in_solution or line.is_instruction):
            return 1.2, state._replace(list_number=label.number)
        cost = 1.2 * (is_next_number and line.has_question_cue and not is_part)
        return cost, state._replace(has_parts=True) if is_part else state
    is_after_options = state.block is Label.QUESTION and state.has_options and not state.is_in_solution
    if label.number == state.list_number + 1 > 1:
        cost = 0.3
    elif label.number == 1:
        cost = 4 if is_after_options else 0.6 if line.follows_colon or state.is_in_solution else 1.5
    else:
        cost = 4
    cost += 0.8 * line.has_question_cue + 1.2 * (not is_inside_block) + 2 * line.is_repeated
    return cost, state._replace(list_number=label.number)


def _consume_content(state: _State, line: LineFeatures, label: Label) -> tuple[float, _State]:
    """Return the cost of the options and answers in `line` for the block that it is now part of."""
    if label in (Label.NOISE, Label.KEY_HEADING):
        return 0, state
    cost = 0.0
    is_inside_block = state.block in (Label.QUESTION, Label.KEY_ENTRY)
    if line.starts_list and not state.list_number:
        state = state._replace(list_number=1)
    if line.starts_options and not state.is_in_solution and state.block is not Label.PASSAGE:
        if not is_inside_block or state.has_options:
            # A question's parts may have their own options, and a solution may discuss each option.
            cost += 1 if state.has_parts else 3.5 if state.block is Label.KEY_ENTRY else _CONTRADICTION
        state = state._replace(has_options=is_inside_block)
    if line.has_answer and not (label in (Label.KEY_ENTRY, Label.CLOZE_ENTRY) and line.has_key_prefix):
        cost += _compute_answer_cost(state, line)
        is_marked = "answer" in line.marker_fields
        unanswered_count = 0 if state.block is Label.QUESTION else state.unanswered_count
        if is_marked or not state.is_in_solution:
            state = state._replace(has_answer=True, unanswered_count=unanswered_count)
    if line.has_solution_marker and not state.is_in_solution:
        # A worked solution answers its question, but a bare marker may be the heading of a key.
        is_answered = state.block is Label.QUESTION and not (
            line.may_be_key_heading and state.unanswered_count > 1
        )
        state = state._replace(
            is_in_solution=True, unanswered_count=0 if is_answered else state.unanswered_count
        )
    return cost, state


def _compute_answer_cost(state: _State, line: LineFeatures) -> float:
    if state.block not in (Label.QUESTION, Label.KEY_ENTRY):
        return _CONTRADICTION if "answer" in line.marker_fields else 2.5
    if "answer" in line.marker_fields:
        # A key in the stem's brackets may be repeated after a marker, and each part may have an answer.
        return 0 if not (state.has_answer and state.is_in_solution) else 2 if state.has_parts else 5
    if (
        state.block is Label.KEY_ENTRY
        and state.has_options
        and not (state.is_in_solution or line.is_key_like)
    ):
        return 2
    return 4 if state.has_answer and (line.label or not state.is_in_solution) else 0


def _compute_final_cost(state: _State) -> float:
    return _compute_count_cost(state) + (state.block is Label.KEY_HEADING)

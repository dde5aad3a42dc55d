"""Clause segmentation, with the layout and lexical cues of each clause."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from wenda_mail.matching.features import Tokens
from wenda_mail.matching.small_talk import is_generic
from wenda_mail.matching.tokenizer import HAN_RANGES, Tokenizer, normalize_for_matching
from wenda_runtime.text import normalize_width

MIN_WRAPPED_LINE_BYTES = 60  # Mail clients do not wrap shorter lines.
MAX_SIGNATURE_LINE_BYTES = 120

_LIST_MARKER = re.compile(
    r"(?:^|(?<=[\s?。:;!]))(?:\(?(?:[Qq]?\d|[一二三四五六七八九])(?:[)、]|\.(?!\d))|[Qq]\d:)\s*"
    r"|^[-*•・]\s+"
)
_SENTENCE_END = re.compile(r"(?<=[?!。])(?![?!。)」』”\"])|(?<=[a-z)]{2}\.)\s+")
_CLAUSE_END = re.compile(
    rf"(?<=[,;:~])(?!\d)|(?<=[{HAN_RANGES}])\s+(?=[{HAN_RANGES}])|\s[-–—]+\s"
    r"|(?<=\w{4})(?=[順顺]便|(?:另外|[還还]有)[我想請请幫帮麻])|\s(?=and (?:also|please)\b)"
)

# Cues are matched against normalized text: Simplified Chinese, lower case, and no apostrophes.
_QUESTION_CUE = re.compile(
    r"\?|[吗呢]\W*$|怎[么样麽]|(?<!无论)如何|什么|甚么|为何|为啥"
    r"|何[时处谓]|哪(?!怕)|多[少久]|(?<![这那前好了近])几[天点个时号]|是否|能否|可否|有没有|(.)不\1"
    r"|^(and |so |but |also )?(how|what|whats|when|where|why|which|who"
    r"|(can|could|do|does|is|are|will|would|should)"
    r" (i|you|we|my|it|the|there))\b"
)
_REQUEST_CUE = re.compile(
    r"我们?[还也]?(想|要|需要|打算|决定)|[帮替给]我|帮忙|要求|麻烦|拜托|请(协助|处理)|[改换][成为到寄]"
    r"|^[也并再还]?(请(?![问教益])|[烦敬恳]请|希望|想|要|把|记得)"
    r"|\b(please|pls|kindly|(i|we) (\w+ )?(need|want|wish|demand|require|request)"
    r"|(would|id|wed) (also )?like)\b"
    r"|^(and |then )?(cancel|change|update|refund|send|close|delete|remove|stop|add|give|call|fix|make)\b"
)
_COMPLAINT_CUE = re.compile(
    r"坏[了掉]|破[了掉损]|损坏|故障|瑕疵|[寄送扣算发]错|[多重]复?[扣收]|[投客申]诉|赔偿|[没未]有?收到|不见了"
    r"|\b(broken|damaged|faulty|stolen|overcharged|charged twice|complain\w*)\b"
    r"|(not|nt|never) (yet )?(arrived|received)\b"
)
_PROBLEM_CUE = re.compile(
    r"需要|无法|不能|不了|没[有收]|还没|失败|(?<!不)错|坏|损"
    r"|\b(need|want|not|never|cant|cannot|wont|didnt|doesnt|hasnt|havent|isnt|wrong|fail\w*)\b"
)
_TOPIC_SHIFT_CUE = re.compile(
    r"^(另外|此外|还有|还想|也想|顺[便带道]|其次|再来|再者|对了|第[二三四]个?(问题|\W)|另一个|另\W|再请?[问教]"
    r"|(oh )?(and )?(also|additionally|secondly|separately|p\.?s"
    r"|by the way|btw|another (question|thing)|one more|in addition)\b)"
)
_CONDITIONAL_CUE = re.compile(r"^(如果|假如|假设|若|万一|要是|if\b)")
_BACK_REFERENCE_CUE = re.compile(r"^(\([^?]*\)$|其(?![他它实次])|或[是者]|or\b)")
_CLOSING_CUE = re.compile(
    r"谢|感激|感恩|祝|此致|敬[上礼颂]|顺颂|\b(thanks?|regards|cheers|sincerely|yours|wishes|best)\b"
)
_FIRST_PERSON_CUE = re.compile(r"我|请|\b(i|im|ive|my|me|please)\b")


@dataclass(frozen=True)
class Clause:
    text: str
    tokens: Tokens
    sentence_number: int
    line_index: int
    is_question: bool
    is_actionable: bool  # It is a question, request, complaint or topic shift, and names a subject.
    in_actionable_sentence: bool
    has_intent_cue: bool  # It has such a cue with or without a subject, or a word such as "not" or "need".
    starts_list_item: bool
    shifts_topic: bool  # It starts with "also" or a similar connective.
    refers_back: bool  # It is a parenthesis or an alternative, or starts with "its".
    is_signature_like: bool  # Its line is short, and neither a sentence nor a request.
    is_closing: bool  # It has thanks or a valediction.
    in_last_paragraph: bool  # False if the text has only one paragraph.


def split_clauses(text: str, tokenizer: Tokenizer) -> list[Clause]:
    """Return the clauses of `text` that have at least one token."""
    clauses = []
    sentence_number = 0
    lines = _unwrap_lines(text)
    last_blank_index = max((index for index, line in enumerate(lines) if not line), default=len(lines))
    for line_index, line in enumerate(lines):
        is_signature_like = _is_signature_like(line)
        for sentence, starts_list_item in _split_sentences(line):
            sentence_number += 1
            clause_texts = [clause_text.strip() for clause_text in _CLAUSE_END.split(sentence)]
            tokenized_clauses = [
                (normalized_text, tokenizer.tokenize_normalized(normalized_text))
                for normalized_text in map(normalize_for_matching, clause_texts)
            ]
            actionable_flags = [_is_actionable(*tokenized_clause) for tokenized_clause in tokenized_clauses]
            for index, (normalized_text, tokens) in enumerate(tokenized_clauses):
                if not tokens:
                    continue
                clause = Clause(
                    clause_texts[index],
                    tokens,
                    sentence_number,
                    line_index,
                    is_question=bool(_QUESTION_CUE.search(normalized_text)),
                    is_actionable=actionable_flags[index],
                    in_actionable_sentence=any(actionable_flags),
                    has_intent_cue=_has_intent_cue(normalized_text),
                    starts_list_item=starts_list_item and index == 0,
                    shifts_topic=bool(_TOPIC_SHIFT_CUE.search(normalized_text)),
                    refers_back=_is_back_reference(normalized_text),
                    is_signature_like=is_signature_like and not starts_list_item,
                    is_closing=bool(_CLOSING_CUE.search(normalized_text)),
                    in_last_paragraph=line_index > last_blank_index,
                )
                clauses.append(clause)
    return clauses


def _unwrap_lines(text: str) -> list[str]:
    """Return the lines of `text`, rejoining those that a mail client wrapped."""
    lines: list[str] = []
    is_wrapped = False
    for line in map(str.strip, normalize_width(text).strip().splitlines()):
        if is_wrapped and line[:1].islower():
            lines[-1] += f" {line}"
        else:
            lines.append(line)
        is_wrapped = len(line.encode(errors="replace")) >= MIN_WRAPPED_LINE_BYTES and line[-1] not in ".?!。"
    return lines


def _split_sentences(line: str) -> Iterator[tuple[str, bool]]:
    """Yield each sentence of `line`, and whether it starts a list item."""
    for item_index, list_item in enumerate(_LIST_MARKER.split(line)):
        for sentence_index, sentence in enumerate(_SENTENCE_END.split(list_item)):
            yield sentence, item_index > 0 and sentence_index == 0


def _is_signature_like(line: str) -> bool:
    if line.endswith(("。", "?", "!")) or len(line.encode(errors="replace")) > MAX_SIGNATURE_LINE_BYTES:
        return False
    normalized_text = normalize_for_matching(line)
    return not (_has_intent_cue(normalized_text) or _FIRST_PERSON_CUE.search(normalized_text))


def _has_action_cue(normalized_text: str) -> bool:
    if _COMPLAINT_CUE.search(normalized_text) and not _CONDITIONAL_CUE.search(normalized_text):
        return True
    return any(cue.search(normalized_text) for cue in (_QUESTION_CUE, _REQUEST_CUE, _TOPIC_SHIFT_CUE))


def _has_intent_cue(normalized_text: str) -> bool:
    return _has_action_cue(normalized_text) or bool(_PROBLEM_CUE.search(normalized_text))


def _is_back_reference(normalized_text: str) -> bool:
    """Return whether the clause continues the previous one. A request never does, even in parentheses."""
    return bool(_BACK_REFERENCE_CUE.search(normalized_text)) and not _REQUEST_CUE.search(
        normalized_text.lstrip("(")
    )


def _is_actionable(normalized_text: str, tokens: Tokens) -> bool:
    return _has_action_cue(normalized_text) and not is_generic(tokens)

"""Reads each public sample, and compares each GIFT file with the reference parse in its `.json` file.

python -m tests.benchmarks.formats_samples DATA_DIRECTORY
"""

import json
import re
import sys
from html import unescape
from pathlib import Path

from wenda_bank.formats import read_questions
from wenda_bank.formats.moodle.gift_reader import read_gift
from wenda_bank.formats.parse_context import ParseContext
from wenda_bank.markup import to_plain_text


class DuplicatePreservingContext(ParseContext):
    """Makes every id unique, because the samples contain intentional duplicates."""

    def add_question(self, location, fields):
        super().add_question(location, fields | {"id": f"{fields.get('id', '')}#{len(self.items)}"})


def strip_formatting(text):
    """Remove whitespace and markup, in which the two parsers may differ."""
    return re.sub(r"\[picture.*?\]|[\s*_]", "", text)


def normalize_reference_text(node):
    if not node:
        return ""
    text = node["text"]
    if node["format"] == "html" or "</" in text:
        text = unescape(re.sub(r"<[^<>]*>", "", re.sub("<!--.*?-->", "", text)))
    return strip_formatting(text)


def normalize_item_text(item, text):
    return strip_formatting(to_plain_text(text, item.markup))


def compute_bounds(value, tolerance):
    return round(value - tolerance, 6), round(value + tolerance, 6)


def normalize_reference_answer(node):
    if "numberLow" in node:
        return round(node["numberLow"], 6), round(node["numberHigh"], 6)
    if "number" in node:
        return compute_bounds(node["number"], node.get("range", 0))
    return normalize_reference_text(node)


def get_expected_answers(question):
    if question["type"] == "TF":
        return str(question["isTrue"]).lower()
    if question["type"] == "Matching":
        return [
            (normalize_reference_text(pair["subquestion"]), strip_formatting(pair["subanswer"]))
            for pair in question["matchPairs"]
        ]
    choices = question.get("choices", [])
    if isinstance(choices, dict):
        choices = [{"isCorrect": True, "weight": None, "text": choices, "feedback": None}]
    return [
        (
            normalize_reference_answer(choice["text"]),
            round(choice["isCorrect"] if choice["weight"] is None else choice["weight"] / 100, 4),
            normalize_reference_text(choice["feedback"]),
        )
        for choice in choices
    ]


def get_actual_answers(item):
    def normalize_answer(index, response):
        if item.kind == "numeric" and response.answer != "*":
            return compute_bounds(float(response.answer), response.tolerance)
        if item.options:
            return normalize_item_text(item, item.options[index])
        return strip_formatting(response.answer)

    if item.kind in ("truefalse", "matching"):
        return item.answer or [tuple(normalize_item_text(item, text) for text in pair) for pair in item.pairs]
    return [
        (
            normalize_answer(index, response),
            round(response.credit, 4),
            normalize_item_text(item, response.feedback),
        )
        for index, response in enumerate(item.get_responses())
    ]


def compare_gift_file(path):
    """Return the number of questions, and a description of each difference from the reference."""
    context = DuplicatePreservingContext(path.name)
    read_gift(path.read_text("utf-8"), context, lambda _: None)
    nodes = json.loads(path.with_suffix(".json").read_text("utf-8"))
    questions = [node for node in nodes if node["type"] not in ("Category", "Description")]
    differences = list(map(str, context.errors))
    if len(context.skipped) != sum(node["type"] == "Description" for node in nodes):
        differences.append(f"{path.name}: the skipped questions are not exactly the descriptions")
    for question, item in zip(questions, context.items.values(), strict=True):
        comparisons = [
            (get_expected_answers(question), get_actual_answers(item)),
            (normalize_reference_text(question["stem"]), normalize_item_text(item, item.text)),
            (
                normalize_reference_text(question["globalFeedback"]),
                normalize_item_text(item, item.explanation),
            ),
            (
                (question["id"] or "", set(question["tags"] or ())),
                (item.id.partition("#")[0], set(item.concepts)),
            ),
        ]
        differences += [
            f"{path.name}: expected {expected!r}, found {actual!r}"
            for expected, actual in comparisons
            if expected != actual
        ]
    return len(questions), differences


def main(data_directory):
    results = [compare_gift_file(path) for path in sorted((data_directory / "gift").glob("*.gift"))]
    differences = [difference for _, file_differences in results for difference in file_differences]
    question_count = sum(count for count, _ in results)
    print(f"GIFT: {len(results)} files, {question_count} questions, {len(differences)} differences")
    print(*differences, sep="\n")
    for format_name in ("moodle-xml", "canvas-qti-1.2", "qti-2.1", "spreadsheets"):
        for path in sorted((data_directory / format_name).iterdir()):
            if path.name == "LICENSE":
                continue
            context = read_questions(path)
            keys = " ".join(item.answer[:13] or "-" for item in context.items.values())
            print(f"{path.name}: {len(context.items)} items, {len(context.images)} images; keys {keys}")
            for problem in context.errors + context.skipped + context.notes:
                print(f"  {problem.message}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

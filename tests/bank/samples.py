"""Writes and parses small sample files."""

import base64

from wenda_bank.formats import read_questions

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def write_sample_file(directory, name, content):
    path = directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def parse_sample_file(directory, name, content, **options):
    return read_questions(write_sample_file(directory, name, content), **options)


def parse_sample_items(directory, name, content, **options):
    context = parse_sample_file(directory, name, content, **options)
    context.errors.raise_if_any()
    return list(context.items.values())


def list_scoring_rules(item):
    return [(response.answer, response.credit, response.feedback) for response in item.get_responses()]


def list_messages(problems):
    return [str(problem.message) for problem in problems]

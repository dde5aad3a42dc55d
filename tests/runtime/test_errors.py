"""Localized errors, and how they are rendered and transported."""

import pickle
from typing import Literal

import pytest
from pydantic import BaseModel, Field, ValidationError, field_validator
from pydantic_core import PydanticCustomError

from wenda_runtime.errors import (
    MAX_REPORTED_PROBLEMS,
    InputProblems,
    InvalidInputError,
    NotFoundError,
    get_error_message,
)
from wenda_runtime.i18n import LocalizedText, get_locale_language, join_clauses
from wenda_runtime.tabular.numbers import parse_number


class Form(BaseModel):
    count: int = Field(1, ge=1)
    method: Literal["exact", "tabu"] = "exact"
    names: list[str] = Field(["a"], min_length=1)
    points: float = 1
    token: str = ""

    @field_validator("points", mode="before")
    @classmethod
    def parse_points(cls, cell):
        return parse_number(cell)

    @field_validator("token")
    @classmethod
    def reject_token(cls, token):
        raise PydanticCustomError("unmapped_type", "English text")


class Notification(BaseModel):
    message: LocalizedText


def build_location(row):
    return LocalizedText("location.row", source="a.csv", row=row)


@pytest.mark.parametrize(
    ("data", "english", "traditional"),
    [
        ({"count": 0}, "count: Input should be greater than or equal to 1", "count：不能小於 1"),
        ({"method": "x"}, "method: Input should be 'exact' or 'tabu'", "method：必須是 'exact' 或 'tabu'"),
        ({"names": []}, "names: Input should have at least 1 item", "names：至少要有 1 項"),
        ({"names": ["a", 2]}, "names[1]: Input should be a valid string", "names[1]：必須是文字"),
        ({"points": "x"}, "points: 'x' is not a number", "points：「x」不是數字"),
        ({"token": "x"}, "token: Input is not valid", "token：內容無效"),
    ],
)
def test_validation_error_is_localized(data, english, traditional):
    with pytest.raises(ValidationError) as raised:
        Form(**data)
    message = get_error_message(raised.value)
    assert (str(message), message.render("zh-Hant")) == (english, traditional)


def test_nested_message_uses_the_variant_for_the_interface():
    message = join_clauses(
        ["{user text}", LocalizedText("runtime.file_damaged", source="a.zip", detail="CRC")]
    )
    assert message.render("zh-Hans", "cli") == "{user text}；a.zip：文件已损坏（CRC）"
    assert message.render("zh-Hans", "console") == "{user text}；a.zip：文件已损坏"


def test_error_survives_pickling():
    error = pickle.loads(pickle.dumps(NotFoundError("runtime.parked_event_not_found", number=7)))
    assert type(error) is NotFoundError
    assert (error.code, error.parameters) == ("runtime.parked_event_not_found", {"number": 7})
    assert str(error) == "no parked event has the number 7"


def test_nested_message_survives_a_json_round_trip():
    notification = Notification(message=join_clauses([build_location(2), "text"]))
    restored = Notification.model_validate_json(notification.model_dump_json())
    assert restored == notification
    assert restored.message.render("zh-Hant") == "a.csv，第 2 列；text"


def test_problems_are_reported_together_with_their_locations():
    problems = InputProblems()
    for row, cell in enumerate(["x", "1", "y"], 2):
        with problems.collect_at(build_location(row)):
            parse_number(cell)
    with pytest.raises(InvalidInputError) as raised:
        problems.raise_if_any()
    assert raised.value.message.render("zh-Hans").splitlines() == [
        "共 2 个错误：",
        "a.csv，第 2 行：“x”不是数字",
        "a.csv，第 4 行：“y”不是数字",
    ]


def test_problems_beyond_the_limit_are_counted():
    problems = InputProblems()
    for row in range(MAX_REPORTED_PROBLEMS + 3):
        problems.add(build_location(row), LocalizedText("validation.missing"))
    with pytest.raises(InvalidInputError, match=r"\nand 3 more$"):
        problems.raise_if_any()


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "en"),
        ({"LANG": "de_DE.UTF-8"}, "en"),
        ({"LANG": "zh_TW.UTF-8"}, "zh-Hant"),
        ({"LANG": "zh_CN.GB18030"}, "zh-Hans"),
        ({"LANG": "zh_CN", "LC_MESSAGES": "zh_HK", "LC_ALL": ""}, "zh-Hant"),
        ({"LANG": "zh_TW", "LC_MESSAGES": "zh_TW", "LC_ALL": "C"}, "en"),
    ],
)
def test_language_follows_the_locale_variables(monkeypatch, variables, expected):
    for name in ("LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert get_locale_language() == expected

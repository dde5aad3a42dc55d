"""Errors and notes follow the locale, and JSON output is always English."""

import pytest

from tests.support.command import run_wenda, run_wenda_json

BANK_WITH_INVALID_KEY = "id,text,options,answer\nq1,1 + 1 = ?,2|3,A\nq2,2 + 2 = ?,4|5,Z\n"


@pytest.mark.parametrize(
    ("locale_name", "expected"),
    [
        ("en_GB.UTF-8", "--lexicon needs --faq"),
        ("zh_TW.UTF-8", "--lexicon 必須搭配 --faq"),
        ("zh_CN.UTF-8", "--lexicon 必须搭配 --faq"),
    ],
)
def test_an_error_is_in_the_language_of_the_locale(tmp_path, monkeypatch, locale_name, expected):
    monkeypatch.setenv("LC_ALL", locale_name)
    process = run_wenda(tmp_path, "faq", "conflicts", "--lexicon", "lexicon.csv")
    assert process.returncode == 2
    assert process.stderr.startswith(f"wenda: {expected}")


def test_problems_in_a_file_are_localized_in_text_but_not_in_json(tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "zh_TW.UTF-8")
    (tmp_path / "bank.csv").write_text(BANK_WITH_INVALID_KEY, "utf-8")
    arguments = ("bank", "import", "sums", "bank.csv", "--skip-faulty")
    heading, problem_line, *_ = run_wenda(tmp_path, *arguments).stdout.splitlines()
    assert heading == "草稿，修正之前不會用於組卷（1）："
    assert "第 3 列" in problem_line
    [summary] = run_wenda_json(tmp_path, *arguments)
    [problem] = summary["faults"]
    assert "row 3" in problem["place"]
    assert problem["cause"].isascii()

import json
import mailbox
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest
from typer.testing import CliRunner

from tests.support.dovecot import PASSWORD, USER, run_dovecot
from tests.support.smtp import SAMPLES_DIRECTORY, SUPPORT_ADDRESS, build_mail
from wenda.cli import app
from wenda_runtime.errors import InvalidInputError

SAMPLE_FAQ = SAMPLES_DIRECTORY / "faq.csv"
PARKING_QUESTIONS = ["請問門口有停車場嗎？", "您好，附近有停車場嗎？謝謝", "你們有停車場嗎"]
ARCHIVED_MAILS = [
    *(build_mail(text, sender=f"c{index}@example.org") for index, text in enumerate(PARKING_QUESTIONS)),
    build_mail("可以帶寵物進去嗎？"),
    build_mail("我下週休假", auto_submitted="auto-replied"),
    build_mail("停車場在地下室", sender=SUPPORT_ADDRESS),
    build_mail("好的，那機車呢？", subject="Re: 詢問", in_reply_to="<1@example.com>"),
]


FAQ_WITH_INVALID_ROW = ("question,answer", "如何退費？,七天內可退費。", "幾點上課？,")


def write_lines(file_name, *lines):
    Path(file_name).write_text("\n".join(lines), "utf-8")
    return file_name


@pytest.fixture
def archive_path(tmp_path):
    with closing(mailbox.mbox(tmp_path / "archive.mbox")) as mbox:
        for content in ARCHIVED_MAILS:
            mbox.add(content)
    return tmp_path / "archive.mbox"


def test_an_import_with_an_invalid_row_stores_nothing(run_faq):
    with pytest.raises(InvalidInputError, match="row 3"):
        run_faq("import", write_lines("faq.csv", *FAQ_WITH_INVALID_ROW))
    assert run_faq("list") == []


def test_a_dry_run_stores_nothing(run_faq):
    file_name = write_lines("faq.csv", *FAQ_WITH_INVALID_ROW)
    assert run_faq("import", file_name, "--skip-faulty", "--dry-run")[0]["added"] == 1
    assert run_faq("list") == []


def test_an_import_can_skip_invalid_rows_and_its_export_imports_unchanged(run_faq):
    (summary,) = run_faq("import", write_lines("faq.csv", *FAQ_WITH_INVALID_ROW), "--skip-faulty")
    assert len(summary["skipped"]) == 1
    run_faq("export", "export.xlsx")
    assert run_faq("import", "export.xlsx")[0]["unchanged"] == 1
    assert len(run_faq("list")) == 1


def test_a_conflict_stops_the_import_until_it_is_resolved_and_undo_reverts_it(run_faq):
    run_faq("import", write_lines("first.csv", "id,question,answer", "1,門市幾點開門？,上午十點。"))
    second_file = write_lines("second.csv", "id,question,answer", "1,可以開統編嗎？,可以。")
    assert len(run_faq("import", second_file, "--dry-run")[0]["conflicts"]) == 1
    with pytest.raises(InvalidInputError, match="id '1' belongs to '門市幾點開門？'"):
        run_faq("import", second_file)
    assert run_faq("import", second_file, "--replace")[0]["changed"] == 1
    newest_import, _ = run_faq("imports")
    assert run_faq("undo-import", newest_import["id"]) == [{"removed": [], "restored": ["1"], "kept": []}]
    assert [entry["answer"] for entry in run_faq("list")] == ["上午十點。"]


def test_a_column_that_may_be_a_restriction_needs_confirmation(run_faq):
    file_name = write_lines("faq.csv", "question,answer,公開", "折扣碼？,STAFF50,否")
    with pytest.raises(InvalidInputError, match="'公開' is not recognized"):
        run_faq("import", file_name)
    assert run_faq("import", file_name, "--yes")[0]["added"] == 1


def test_removing_the_only_entry_empties_the_faq(run_faq):
    run_faq("import", write_lines("faq.csv", "question,answer", "如何退費？,七天內可退費。"))
    (entry,) = run_faq("list")
    run_faq("remove", entry["id"])
    assert run_faq("ask", "如何退費？")[0]["reason"] == "empty-faq"


def test_a_completed_template_can_be_imported(run_faq):
    run_faq("template", "faq.csv")
    write_lines(
        "faq.csv", Path("faq.csv").read_text("utf-8"), ",如何退費？,可以退錢嗎|我要退費,七天內可退費。,,"
    )
    assert run_faq("import", "faq.csv")[0]["phrasings"] == 3


def test_the_template_does_not_overwrite_a_file(run_faq):
    with pytest.raises(InvalidInputError, match="exists"):
        run_faq("template", write_lines("faq.csv", "question,answer"))


@pytest.mark.parametrize("method", ["linear", "keyword"])
def test_match_prints_a_result_for_each_row(run_faq, method):
    questions = write_lines("questions.csv", "question", "如何取消订单？", "有停車場嗎", "？？")
    results = run_faq("match", "--faq", SAMPLE_FAQ, questions, "--method", method)
    assert [result["action"] for result in results] == ["reply", "escalate", "escalate"]
    assert [len(result["matches"]) for result in results] == [3, 3, 0]
    assert "1 of 3" in run_faq("match", "--faq", SAMPLE_FAQ, questions, "--method", method, as_json=False)


def test_restricted_entries_are_suggested_but_not_sent(run_faq):
    rows = ["a,如何退費,x,yes,", "b,幾點上課,y,,2020-01-01", "c,忘記密碼,z,,2999-01-01"]
    file_name = write_lines("faq.csv", "id,question,answer,agents_only,expires", *rows)
    results = run_faq("match", "--faq", file_name, file_name)
    assert [result["reason"] for result in results] == ["entry-not-approved", "entry-not-approved", "matched"]
    assert [result["matches"][0]["faq_id"] for result in results] == ["a", "b", "c"]


def test_the_stored_lexicon_is_used(run_faq):
    run_faq("import", SAMPLE_FAQ)
    assert run_faq("ask", "請問郵資怎麼算")[0]["entries"] == []
    run_faq("lexicon", "import", write_lines("lexicon.csv", "term,synonyms", "運費,郵資"))
    assert "Reply with shipping_fee" in run_faq("ask", "請問郵資怎麼算", as_json=False)
    assert run_faq("conflicts") == []


def test_replay_predicts_each_row_before_learning_it(run_faq):
    history = write_lines(
        "history.csv", "question,expected_id", *["可以刷悠遊卡嗎,payment", "有停車場嗎,"] * 30
    )
    entry_ids = [result["entries"] for result in run_faq("replay", "--faq", SAMPLE_FAQ, history)]
    assert entry_ids == [[]] * 50 + [["payment"], []] * 5


def test_replay_rejects_an_unknown_expected_id(run_faq):
    with pytest.raises(InvalidInputError, match="row 2: no FAQ entry has the id 'x'"):
        run_faq("replay", "--faq", SAMPLE_FAQ, write_lines("history.csv", "question,expected_id", "q,x"))


def test_importing_an_archive_twice_clusters_each_question_once(run_faq, archive_path):
    for _ in range(2):
        assert run_faq("import-mail", archive_path) == [{"mails": 7, "questions": 4}]
    assert [suggestion["customers"] for suggestion in run_faq("suggestions")] == [3, 1]


def test_suggestions_become_learned_cases_that_can_be_undone(run_faq, archive_path):
    run_faq("import", SAMPLE_FAQ)
    run_faq("import-mail", archive_path)
    parking_group, pet_group = (suggestion["group"] for suggestion in run_faq("suggestions"))
    run_faq("promote", "parking", parking_group, "--group", "--question", "停車", "--answer", "在地下室。")
    run_faq("label", "hours", pet_group)
    assert run_faq("suggestions") == []
    assert run_faq("ask", "附近有停車場嗎")[0]["entries"] == ["parking"]
    assert run_faq("status")[0]["learnt_cases"] == 4

    run_faq("undo", pet_group)
    assert {case["entry"] for case in run_faq("learnt")} == {"parking"}
    assert run_faq("ask", "可以帶寵物進去嗎？")[0]["entries"] == []


def test_an_archive_that_is_not_an_mbox_is_rejected(run_faq):
    with pytest.raises(InvalidInputError, match="not an mbox"):
        run_faq("import-mail", SAMPLE_FAQ)


@pytest.fixture
def imap_server(monkeypatch):
    with run_dovecot() as server:
        monkeypatch.setenv("WENDA_IMAP_URL", f"imap://{USER}:{quote(PASSWORD)}@127.0.0.1:{server.port}")
        yield server


def test_importing_an_imap_folder_leaves_its_mail_unread(run_faq, imap_server):
    for content in ARCHIVED_MAILS:
        imap_server.append_message(content)
    assert run_faq("import-mail", "INBOX", "--imap") == [{"mails": 7, "questions": 4}]
    assert not any(b"\\Seen" in flags for flags, _ in imap_server.fetch_messages())


@pytest.mark.usefixtures("imap_server")
def test_a_missing_imap_folder_is_named(run_faq):
    with pytest.raises(InvalidInputError, match="Archive cannot be read"):
        run_faq("import-mail", "Archive", "--imap")


@pytest.mark.usefixtures("run_faq")
@pytest.mark.parametrize(("precision", "action"), [("0.95", "reply"), ("0.9999", "escalate")])
def test_mail_explain_uses_the_configured_precision(monkeypatch, precision, action):
    monkeypatch.setenv("WENDA_PRECISION", precision)
    Path("1.eml").write_bytes(build_mail("密碼忘記了怎麼辦？"))
    command = ["mail", "explain", "1.eml", "--faq", str(SAMPLE_FAQ), "--address", SUPPORT_ADDRESS, "--json"]
    assert json.loads(CliRunner().invoke(app, command).stdout)["action"] == action

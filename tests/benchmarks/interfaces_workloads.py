"""One call of each command, route and event, ordered so that the data that each needs exists."""

from pydantic_core import to_json

from tests.benchmarks.interfaces_installation import DRAFT_COUNT, build_exam_request, format_mail_id

# Omitted, because model fitting has its own benchmarks: predict; faq status, match, replay and conflicts.
COMMANDS = """\
--help
status
doctor
trace {mail[0]}
parked list
parked replay 1
parked drop 2
user add chen --role agent
user list
user reset chen
user remove chen
user token script --bank big
conversation list
conversation show {mail[0]}
conversation answer {mail[1]} --entry password
conversation approve {mail[2]}
conversation close {mail[3]}
conversation reopen {mail[3]}
customer show student0@example.org
customer export student0@example.org
customer unblock student0@example.org
customer erase student4@example.org --yes
mail explain mail.eml --faq faq.csv --address support@example.com
mail ignored
mail restore {ignored[0]}
mail original {mail[0]}
mail template show
mail template set answer.en.txt answer.txt
mail template reset answer.en.txt
faq template blank.xlsx
faq import faq.csv
faq export out.xlsx
faq list
faq ask 請問如何申請退費
faq import-mail past.mbox
faq suggestions
faq label password {mail[5]}
faq learnt
faq undo {mail[5]}
faq promote venue {mail[5]} --question 場地 --answer 請洽櫃台
faq remove venue
faq lexicon import lexicon.csv
faq lexicon export out.csv
template bank blank-bank.xlsx
bank import other bank.csv
bank list
bank show big
bank show big q17
bank predict big
bank export big big.csv
assemble big.csv request.json
exam list
exam show big main
exam export big main paper.docx --form 1
calibrate scores.csv
results import big main scores.csv --sitting again --columns ids
sitting list
sitting show big main
sitting report big main report.html
sitting close big open1
sitting withdraw big open1
item history big q17
item clear big q18
backup backup.wenda
""".splitlines()

# A request is a URL to GET, or a URL and a form to POST. The value of the field `file` is a file name.
CREDENTIALS = {"name": "first", "password": "a long first password"}
SETUP_REQUESTS = [
    *("/login", "/setup/{secret}"),
    ("/setup/{secret}", CREDENTIALS),
    ("/account/password", {"current_password": CREDENTIALS["password"], "password": CREDENTIALS["password"]}),
    ("/logout", {}),
    ("/login", CREDENTIALS),
]
BANK_URL = "/banks/big"
EXPORT_FORMATS = ("csv", "xlsx", "gift", "xml", "zip")
ENTRY_FORM = {"phrasings": "可以借場地嗎", "answer": "請洽櫃台"}
BLUEPRINT_FORM = {
    "title": "plan",
    "rows": "type",
    "columns": "level",
    'cell:["type","level","single","easy"]': 20,
}
PAGE_REQUESTS = [
    *("/healthz", "/", "/account", "/api/docs", "/api/openapi.json"),
    ("/language", {"language": "en"}),
    *("/inbox", "/inbox?state=answered&page=200", "/inbox?assignee=-&reason=spam", "/inbox?q=無此字詞"),
    *("/ignored", "/ignored?q=無此字詞", "/reports", "/reports?by=week"),
    ("/ignored/{ignored[1]}/restore", {}),
    *("/conversations/{mail[0]}", "/conversations/{mail[0]}/entry", "/sent-files/1"),
    *(f"/mails/{{mail[0]}}/{part}" for part in ("contents", "original", "attachments/0")),
    ("/conversations/{mail[10]}/presence", {"revision": 1}),
    ("/conversations/{mail[10]}/answer", {"revision": 1, "suggestion": "password"}),
    ("/conversations/{mail[11]}/approve", {"revision": 1}),
    ("/conversations/{mail[12]}/close", {"revision": 1}),
    ("/conversations/{mail[12]}/reopen", {}),
    ("/conversations/{mail[12]}/assign", {"assignee": "lin"}),
    ("/conversations/{mail[12]}/notes", {"note": "已回電"}),
    ("/conversations/{mail[12]}/entry", ENTRY_FORM),
    *("/customers/student0@example.org", "/customers/student0@example.org/export", "/rate/{token}"),
    ("/customers/student0@example.org/unblock", {}),
    ("/customers/student13@example.org/erase", {}),
    ("/rate/{token}", {"helped": "true"}),
    *("/faq", "/faq?q=退費", "/faq/new", "/faq/export", "/faq/try", "/faq/suggested", "/faq/learnt"),
    *("/faq/lexicon", "/faq/lexicon/export", "/faq/templates", "/faq/entries/entry1"),
    ("/faq/entries/entry1", ENTRY_FORM),
    ("/faq/entries/entry1/delete", {}),
    ("/faq/new", ENTRY_FORM),
    ("/faq/import", {"file": "faq.csv"}),
    ("/faq/try", {"question": "請問如何申請退費"}),
    ("/faq/suggested", {}),
    ("/faq/suggested/file", {"mail_ids": format_mail_id(14), "entry": "password"}),
    ("/faq/learnt/undo", {"mail_id": format_mail_id(14)}),
    ("/faq/lexicon", {"terms": "退費"}),
    ("/faq/lexicon/import", {"file": "lexicon.csv"}),
    ("/faq/templates", {"name": "answer.en.txt", "source": "{{ answer }}"}),
    ("/faq/templates/reset", {"name": "answer.en.txt"}),
    "/mailbox",
    ("/mailbox/test", {"send_to": "lead@example.com"}),
    ("/mailbox/disconnect", {}),
    *(
        "/banks",
        "/import",
        "/import/template",
        BANK_URL,
        f"{BANK_URL}?q=方程式&level=hard",
        f"{BANK_URL}/sharing",
    ),
    *(f"{BANK_URL}/export?format={file_format}" for file_format in EXPORT_FORMATS),
    ("/import", {"name": "uploaded", "file": "bank.csv"}),
    (f"{BANK_URL}/sharing", {"name": "lin", "shared": "on"}),
    *(f"{BANK_URL}/pictures/figure.png", f"{BANK_URL}/items/q17", f"{BANK_URL}/items/q17/edit"),
    (f"{BANK_URL}/items/q17/edit", {"text": "1 + 1 = ?", "answer": "2"}),
    (f"{BANK_URL}/items/q19/clear", {}),
    f"{BANK_URL}/blueprint",
    *((f"{BANK_URL}/blueprint/{step}", BLUEPRINT_FORM) for step in ("grid", "preview")),
    (f"{BANK_URL}/blueprint/issue", BLUEPRINT_FORM | {"exam_id": "issued"}),
    (f"{BANK_URL}/blueprint/save", BLUEPRINT_FORM),
    (f"{BANK_URL}/blueprint/delete", {"name": "plan"}),
    *(f"{BANK_URL}/exams", f"{BANK_URL}/exams/main", f"{BANK_URL}/exams/main/export?form=1"),
    f"{BANK_URL}/exams/main/export?what=scores&format=xlsx",
    (
        f"{BANK_URL}/sittings",
        {"file": "scores.csv", "exam_id": "main", "sitting_id": "up", "columns": "ids", "confirmed": 1},
    ),
    *(f"{BANK_URL}/sittings", f"{BANK_URL}/sittings/main", f"{BANK_URL}/sittings/main/report"),
    (f"{BANK_URL}/sittings/open2/close", {}),
    (f"{BANK_URL}/sittings/up/withdraw", {}),
    *("/operations", "/users", "/tokens"),
    ("/operations/parked/3/replay", {}),
    ("/operations/parked/4/drop", {}),
    ("/users", {"name": "wang", "roles": "agent"}),
    *((f"/users/wang{action}", {"roles": "lead"}) for action in ("", "/reset", "/delete")),
    ("/tokens", {"name": "moodle"}),
    *((f"/tokens/moodle{action}", {"banks": "big"}) for action in ("", "/revoke")),
]


def build_placeholders(size):
    """Return the values of the `{...}` fields in the commands and URLs."""
    return {
        "mail": list(map(format_mail_id, range(DRAFT_COUNT))),
        "ignored": [format_mail_id(size.conversation_count + offset) for offset in (0, 1)],
    }


def build_api_requests(size, results):
    """Return the requests to the HTTP API. A body is a form, or JSON as bytes."""
    bank_url = "/api/banks/big"
    return [
        *(
            "/api/banks",
            f"{bank_url}/items?limit=1000",
            f"{bank_url}/items/q17",
            f"{bank_url}/pictures/figure.png",
        ),
        *(f"{bank_url}/exams{part}" for part in ("", "/main", "/main/items", "/main/export?form=1")),
        f"{bank_url}/sittings/main",
        ("/api/banks/sent/items", {"file": "bank.csv"}),
        ("/api/exams?wait=100", to_json(build_exam_request("by-http", size.candidate_count))),
        ("/api/results?wait=100&until=calibrated", to_json(results | {"sitting_id": "by-http"})),
    ]


def build_events(size, results):
    """Return the type and data of each event. Its timing includes the events that it causes."""
    escalated = {
        "mail_id": format_mail_id(15),
        "conversation_id": format_mail_id(15),
        "reason": "unsure",
        "is_news": True,
    }
    return [
        ("question.tried", {"question": "請問如何申請退費"}),
        ("suggestions.wanted", {}),
        ("mail.escalated", escalated),
        ("mail.rated", {"mail_id": format_mail_id(15), "helped": False}),
        ("mailbox.proposed", {"send_to": "lead@example.com"}),
        ("exam.requested", build_exam_request("by-event", size.candidate_count)),
        ("results.graded", results | {"sitting_id": "by-event"}),
    ]

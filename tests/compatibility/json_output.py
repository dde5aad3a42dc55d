"""Runs every command that has `--json` on the samples, and prints the keys of each object in its output.

A line is `command: path: key=type key=type ...`, where the path is in jq's notation.
A key has no type if the samples leave it null or empty.
"""

import asyncio
import json
import os
import shlex
import shutil
import smtplib
import subprocess
import time
from collections import defaultdict
from contextlib import chdir, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from typer.testing import CliRunner

from tests.compatibility.interfaces import list_commands
from tests.support.command import WENDA_COMMAND
from tests.support.services import TIMEOUT_SECONDS
from tests.support.smtp import SUPPORT_ADDRESS, build_mail, find_free_port
from wenda.cli import app
from wenda.database import open_database
from wenda.demo import sample_data
from wenda.settings import load_settings
from wenda_bank.formats import read_bank
from wenda_mail.api import add_note, send_agent_reply
from wenda_runtime.db.schema import ParkedEventRow

# The keys of these objects are the user's own names, not field names.
USER_KEYED_FIELDS = {"rules", "concepts", "attributes", "mails", "defaults", "coefficients"}
TYPE_NAMES = {str: "str", int: "num", float: "num", bool: "bool", dict: "obj", type(None): ""}
MAILS = {
    "draft": ("忘記密碼怎麼辦？", {}),
    "unmatched": ("你們有在徵助教嗎？", {}),
    "similar": ("請問你們有在徵助教嗎？", {}),
    "one_off": ("我們社團想借你們的攝影棚拍畢業影片，該找誰談？", {}),
    "ignored": ("休假中", {"auto_submitted": "auto-replied"}),
}

# Left out: `calibrate --method network`, whose first run trains its networks for half a minute.
FILE_COMMANDS = """
template bank blank.xlsx
faq template blank.csv
faq match questions.csv --faq faq.csv
faq replay questions.csv --faq faq.csv
faq ask 忘記密碼怎麼辦 --faq faq.csv
faq conflicts --faq conflicting_faq.csv
mail explain mail.eml --faq faq.csv --address support@example.com
assemble bank.csv request.json
assemble bank.csv infeasible_request.json
calibrate scores.csv --bank bank.csv
calibrate options.csv --key key.csv
predict table.csv table.csv --target label --hidden 2
predict table.csv table.csv --target y --method tree --trees 1
"""
SETUP_COMMANDS = """
faq import faulty_faq.csv --dry-run --skip-faulty
faq import faq.csv
faq lexicon import lexicon.csv
bank import maths faulty_bank.csv --dry-run --skip-faulty
bank import maths bank.csv
bank import partial partial_bank.csv
"""
SERVICE_COMMANDS = """
exam request request.json
exam request infeasible_request.json
results import maths week-1 numbered_scores.csv --columns numbers --form 1 --dry-run --skip-faulty
results import maths elsewhere options.csv --key key.csv --columns ids
results import maths inverted inverted_scores.csv --columns ids
"""
DATABASE_COMMANDS = """
lms add moodle --bank maths
lms list
lms remove moodle
status
doctor
trace {draft}
faq list
faq export exported_faq.csv
faq lexicon export exported_lexicon.csv
faq suggestions {group}
faq import-mail past.mbox
faq label password {unmatched}
faq learnt
faq status
faq undo {unmatched}
faq promote jobs {unmatched} --question 徵人嗎 --answer 請寄履歷
faq remove jobs
faq imports
conversation list
conversation approve {draft}
conversation answer {similar} --entry password
conversation close {unmatched}
conversation reopen {unmatched}
conversation show {one_off}
customer show one_off@example.org
customer export one_off@example.org
customer unblock one_off@example.org
customer erase one_off@example.org --yes
mail ignored
mail restore {ignored}
mail template show
mail template set answer.en.txt answer.txt
mail template reset answer.en.txt
bank list
bank show maths
bank predict partial
bank show partial
bank export maths exported_bank.csv
exam list
exam show maths week-1
exam export maths week-1 paper.gift
sitting list
sitting show maths elsewhere
sitting report maths elsewhere report.csv
sitting close maths elsewhere
item history maths q01
item clear maths q01
sitting accept maths inverted
bank import maths corrected_key.csv
sitting rescore maths elsewhere q01
sitting withdraw maths elsewhere
exam archive maths week-1
exam restore maths week-1
exam delete maths week-1 --yes
bank draft add partial q99
bank draft split partial q99 =
bank draft list partial
bank draft merge partial q99 q99-2
bank draft fix partial q99 --text 1+1=? --option 2 --option 3 --answer A
bank draft add partial q99
bank draft delete partial q99
bank archive partial
bank restore partial
bank imports partial
bank undo-import partial
bank delete partial --yes
faq undo-import 1
user add lin --role teacher --bank maths
user list
user reset lin
user remove lin
user token moodle --bank maths
parked list
parked replay 1
parked drop 2
backup backup.wenda
"""
RESTORE_COMMANDS = ("replies release", "replies discard")


class KeyRecorder:
    def __init__(self):
        self.keys = defaultdict(set)  # By command name and path.
        self._command_names = list(list_commands())

    def run_command(self, line):
        """Run a command in this process, record its keys, and return the values that it printed."""
        result = CliRunner().invoke(app, [*shlex.split(line), "--json"], catch_exceptions=False)
        assert result.exit_code in (0, 1), (line, result.output)
        return self.record_output(line, result.stdout)

    def run_commands(self, lines, **values):
        for line in lines.format(**values).strip().splitlines():
            assert self.run_command(line), f"`wenda {line}` printed nothing"

    def record_output(self, line, output):
        command_name = next(name for name in self._command_names if f"{line} ".startswith(f"{name} "))
        values = [json.loads(text) for text in output.split("\n") if text]
        for value in values:
            self.keys[command_name, "."] |= set()
            self._record_value(command_name, "", value)
        return values

    def _record_value(self, command_name, path, value):
        if isinstance(value, list):
            for element in value:
                self._record_value(command_name, f"{path}[]", element)
        elif isinstance(value, dict) and path.rpartition(".")[2] not in USER_KEYED_FIELDS:
            for key, member in value.items():
                type_name = format_type(member)
                self.keys[command_name, path or "."].add(f"{key}={type_name}" if type_name else key)
                self._record_value(command_name, f"{path}.{key}", member)


def format_type(value):
    """Return the name of a JSON value's type, or "" for null and for an empty array."""
    if isinstance(value, list):
        return f"[{format_type(value[0])}]" if value else ""
    return TYPE_NAMES[type(value)]


def write_table(name, rows):
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows), "utf-8")


def write_faq_files():
    faq = Path("faq.csv").read_text("utf-8")
    Path("faulty_faq.csv").write_text(f"{faq}unanswered,沒有答案的問題,\n", "utf-8")
    Path("conflicting_faq.csv").write_text(f"{faq}duplicate,忘記密碼該怎麼辦,請洽櫃台\n", "utf-8")
    write_table("questions.csv", [["question", "expected_id"], ["忘記密碼怎麼辦", "password"]])
    write_table("lexicon.csv", [["term", "synonyms", "stop_word"], ["回放", "重播", ""]])
    Path("answer.txt").write_text("{{ answer }}", "utf-8")
    Path("mail.eml").write_bytes(build_mail("忘記密碼怎麼辦？"))
    Path("past.mbox").write_bytes(
        b"From lin@example.org Mon Jan  1 00:00:00 2024\n" + build_mail("有停車位嗎？")
    )


def write_exam_files():
    bank = Path("bank.csv").read_text("utf-8")
    Path("faulty_bank.csv").write_text(f"{bank}q99,?,a|b,Z,single,5,幾何,30,0.5,0.3\n", "utf-8")
    Path("partial_bank.csv").write_text(f"{bank}q99,1 + 1 = ?,2|3,A,single,5,數與式,,,\n", "utf-8")
    infeasible_request = {"bank": "maths", "exam_id": "large", "rules": [{"kind": "count", "min": 99}]}
    Path("infeasible_request.json").write_text(json.dumps(infeasible_request), "utf-8")


def write_score_files():
    """Write the results of ten items. The first item's key is wrong, so that calibration holds it."""
    items, random = read_bank(Path("bank.csv"))[:10], Random(0)
    header = ["candidate", *(item.id for item in items)]
    true_keys = ["A", *(item.answer for item in items[1:])]
    score_rows, option_rows = [], []
    for result in sample_data.simulate_results("", items, candidates=200)["results"]:
        scores = result["scores"].values()
        options = [
            key if score else random.choice("ABCD".replace(key, ""))
            for key, score in zip(true_keys, scores, strict=True)
        ]
        score_rows.append([result["candidate"], *scores])
        option_rows.append([result["candidate"], *options])
    write_table("scores.csv", [header, *score_rows])
    inverted_rows = [[candidate, *(5 - score for score in scores)] for candidate, *scores in score_rows]
    write_table("inverted_scores.csv", [header, *inverted_rows])
    corrected_row = [items[0].id, items[0].text, "|".join(items[0].options), true_keys[0]]
    write_table("corrected_key.csv", [["id", "text", "options", "answer"], corrected_row])
    write_table("options.csv", [header, *option_rows])
    write_table("key.csv", [["item", "key"], *([item.id, item.answer] for item in items)])
    numbered_rows = [["s1", *[5] * 20], ["s2", *[0] * 20], ["s3", *[9] * 20]]
    write_table("numbered_scores.csv", [["candidate", *range(1, 21)], *numbered_rows])


def write_prediction_table():
    random = Random(0)
    points = [(random.random(), random.random()) for _ in range(60)]
    rows = [[x, z, x + 2 * z, "high" if x > 0.5 else "low"] for x, z in points]
    write_table("table.csv", [["x", "z", "y", "label"], *rows])


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"timed out after {TIMEOUT_SECONDS:g} s"
        time.sleep(0.2)


@contextmanager
def run_services(smtp_port):
    settings = {"WENDA_SMTP_PORT": str(smtp_port), "WENDA_CONSOLE_PORT": "0", "WENDA_DRAFTS_ONLY": "true"}
    log_file = Path("services.log")
    with log_file.open("wb") as log:
        process = subprocess.Popen([*WENDA_COMMAND, "up"], env=os.environ | settings, stderr=log)
    try:
        yield log_file
    finally:
        process.terminate()
        process.wait()


def send_mails(smtp_port):
    """Send `MAILS`, and return their ids by their names."""
    mail_ids = {}
    with smtplib.SMTP("127.0.0.1", smtp_port, local_hostname="test") as client:
        for name, (body, headers) in MAILS.items():
            sender = f"{name}@example.org"
            client.ehlo()
            client.mail(sender)
            client.rcpt(SUPPORT_ADDRESS)
            _, receipt = client.data(build_mail(body, sender=sender, subject="", **headers))
            mail_ids[name] = receipt.split()[-1].decode()
    return mail_ids


async def insert_rows(conversation_id):
    """Add what no command creates: a note, a reply with an attachment, and two parked events."""
    settings = load_settings()
    async with open_database(settings) as database, database.write() as uow:
        await add_note(uow, conversation_id, "lin", "問過教務組")
        await send_agent_reply(uow, settings, conversation_id, text="請填表", files=[("form.txt", b"form")])
        for event_id in "12":
            event = {
                "type": "exam.requested",
                "event_id": event_id,
                "correlation_id": event_id,
                "body": b"{}",
            }
            uow.add(
                ParkedEventRow(**event, queue="assembly.requests", error="Error", parked_at=datetime.now(UTC))
            )


def record_all_commands(recorder):
    smtp_port = find_free_port()
    recorder.run_commands(SETUP_COMMANDS)
    with run_services(smtp_port) as log_file:
        recorder.run_commands(FILE_COMMANDS)
        wait_until(lambda: '"ready"' in log_file.read_text("utf-8"))
        mail_ids = send_mails(smtp_port)
        wait_until(lambda: recorder.run_command("mail ignored"))
        recorder.run_commands(SERVICE_COMMANDS)
        wait_until(lambda: recorder.run_command("item history maths q01"))
        wait_until(
            lambda: any(sitting["state"] == "held" for sitting in recorder.run_command("sitting list"))
        )
    asyncio.run(insert_rows(mail_ids["one_off"]))
    group = recorder.run_command("faq suggestions")[0]["group"]
    recorder.run_commands(DATABASE_COMMANDS, group=group, **mail_ids)
    for index, line in enumerate(RESTORE_COMMANDS):
        os.environ["WENDA_DATA_DIR"] = f"restored-{index}"
        recorder.run_commands(f"restore backup.wenda\n{line}")


def main():
    recorder = KeyRecorder()
    os.environ |= {"WENDA_ADDRESS": SUPPORT_ADDRESS, "WENDA_LOG_LEVEL": "info"}
    with TemporaryDirectory() as directory, chdir(directory):
        shutil.copytree(sample_data.SAMPLES_DIRECTORY, directory, dirs_exist_ok=True)
        for write_files in (write_faq_files, write_exam_files, write_score_files, write_prediction_table):
            write_files()
        with subprocess.Popen(
            [*WENDA_COMMAND, "demo", "--json"], stdout=subprocess.PIPE, encoding="utf-8"
        ) as demo:
            record_all_commands(recorder)
            recorder.record_output("demo", demo.communicate()[0])
    for (command_name, path), keys in sorted(recorder.keys.items()):
        typed_keys = {key.partition("=")[0] for key in keys if "=" in key}
        print(f"{command_name}: {path}:", *sorted(keys - typed_keys))


if __name__ == "__main__":
    main()

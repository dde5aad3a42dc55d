"""Parsing and triage time, for typical mail and at the limits: python -m tests.benchmarks.mail_reading"""

import base64
import statistics
import time
import tracemalloc

from tests.support.smtp import SAMPLES_DIRECTORY, SUPPORT_ADDRESS
from wenda_mail.parsing.parser import parse_message
from wenda_mail.triage.decision import triage_mail
from wenda_mail.triage.policy import TriagePolicy
from wenda_mail.triage.state import NO_MATCH, TriageState

HEADERS = "From: lin@example.org\r\nSubject: Re: x\r\nContent-Type: "
RECEIVED_HEADER = (
    "Received: from a.example.org ([192.0.2.1])\r\n\tby mx.example.com; 3 Mar 2026 09:01 +0800\r\n"
)
QUOTED_LINE = "> 宅配每筆運費 80 元，單筆消費滿 1,000 元免運費。\r\n"


def build_multipart(subtype, *parts):
    return (
        f"{HEADERS}multipart/{subtype}; boundary=b\r\n\r\n"
        + "".join(f"--b\r\n{part}\r\n" for part in parts)
        + "--b--"
    )


def build_base64_part(content_type, content):
    body = base64.encodebytes(content).decode().replace("\n", "\r\n")
    return f"Content-Type: {content_type}\r\nContent-Transfer-Encoding: base64\r\n\r\n{body}"


def build_webmail_reply():
    """Return a reply with trace and signature headers, and text and HTML parts that contain a quote."""
    trace_headers = RECEIVED_HEADER * 6 + "".join(
        f"X-Signature-{n}: {'x' * 70}\r\n {'x' * 70}\r\n" for n in range(20)
    )
    text = f"您好：\r\n\r\n請問如何索取電子發票？\r\n\r\n謝謝\r\n林\r\n\r\n{QUOTED_LINE * 20}"
    html = "<div>您好：</div><div>請問如何索取電子發票？</div><blockquote>" + f"<p>{QUOTED_LINE}</p>" * 20
    bodies = {"text/plain; charset=utf-8": text, "text/html; charset=utf-8": html}
    return trace_headers + build_multipart(
        "alternative",
        *(build_base64_part(content_type, body.encode()) for content_type, body in bodies.items()),
    )


# Each function builds a message that fills the given fraction of the corresponding limit.
MESSAGE_BUILDERS = {
    "attachment": lambda fraction: build_multipart(
        "mixed", "\r\n問題", build_base64_part("image/png", bytes(int(fraction * 46e6)))
    ),
    "quoted history": lambda fraction: (
        f"{HEADERS}text/plain\r\n\r\n問題？\r\n" + QUOTED_LINE * int(fraction * 60_000)
    ),
    "one line": lambda fraction: f"{HEADERS}text/plain\r\n\r\n" + "問 a@b <" * int(fraction * 250_000),
    "short lines": lambda fraction: f"{HEADERS}text/plain\r\n\r\n" + "a\r\n" * int(fraction * 990_000),
    "header lookalikes": lambda fraction: (
        f"{HEADERS}text/plain\r\n\r\n" + "From: a\r\nTo: b\r\n" * int(fraction * 130_000)
    ),
    "HTML table": lambda fraction: (
        f"{HEADERS}text/html\r\n\r\n<table>" + "<tr><td>問<td>題" * int(fraction * 66_000)
    ),
    "parts": lambda fraction: build_multipart(
        "mixed", *[build_base64_part("image/png", bytes(40_000))] * int(fraction * 1000)
    ),
}


def measure_seconds(content):
    start = time.perf_counter()
    state, message = TriageState(TriagePolicy(SUPPORT_ADDRESS)), parse_message(content)
    state.record_decision(message, triage_mail(state, "id", message, NO_MATCH))
    return time.perf_counter() - start


def measure_peak_bytes(content):
    tracemalloc.start()
    measure_seconds(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure_median_ms(content):
    return 1000 * statistics.median(measure_seconds(content) for _ in range(100))


def main():
    samples = [measure_median_ms(file.read_bytes()) for file in SAMPLES_DIRECTORY.glob("*.eml")]
    print(
        f"{len(samples)} samples: median {statistics.median(samples):.2f} ms, slowest {max(samples):.2f} ms"
    )
    reply = build_webmail_reply().encode()
    print(f"webmail reply of {len(reply) / 1000:.0f} kB: {measure_median_ms(reply):.2f} ms")
    print(f"{'':18} {'MB':>6} {'seconds':>8} {'peak MB':>8}  against a tenth of the size: time, memory")
    for name, build_message in MESSAGE_BUILDERS.items():
        small, large = build_message(0.1).encode(), build_message(1).encode()
        elapsed_seconds, peak = min(measure_seconds(large), measure_seconds(large)), measure_peak_bytes(large)
        time_ratio = elapsed_seconds / min(measure_seconds(small), measure_seconds(small))
        growth = f"×{time_ratio:.1f}, ×{peak / measure_peak_bytes(small):.1f}"
        figures = f"{len(large) / 1e6:6.1f} {elapsed_seconds:8.2f} {peak / 1e6:8.0f}"
        print(f"{name:18} {figures}  {growth}", flush=True)


if __name__ == "__main__":
    main()

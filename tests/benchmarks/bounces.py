"""The fraction of a bounce corpus that triage ignores: python -m tests.benchmarks.bounces DIRECTORY...

Each directory is a public corpus with one message per file. Each message is triaged with an empty state.
"""

import sys
from pathlib import Path

from wenda_mail.matching.result import MatchResult
from wenda_mail.triage.dry_run import TriageDryRun
from wenda_mail.triage.policy import TriagePolicy


def triage_file(file):
    dry_run = TriageDryRun(TriagePolicy("support@school.example"), lambda question: MatchResult((), "unsure"))
    return dry_run.explain_mail(file.name, file.read_bytes())


def main():
    for directory in map(Path, sys.argv[1:]):
        explanations = [
            triage_file(file)
            for file in sorted(directory.iterdir())
            if file.suffix in (".eml", ".msg", ".txt")
        ]
        missed_bounces = [explanation for explanation in explanations if explanation.action != "ignore"]
        print(f"{directory}: {len(explanations) - len(missed_bounces)} of {len(explanations)} ignored")
        for explanation in missed_bounces:
            print(f"  {explanation.file}: {explanation.reason} {explanation.detail}")


if __name__ == "__main__":
    main()

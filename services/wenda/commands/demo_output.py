"""Prints the steps of the demo as text."""

from textwrap import indent

from wenda.commands.output import print_table, print_text
from wenda.demo.scenario import CalibrationStep, DemoStep, ExamStep, MailStep


class StepPrinter:
    def __init__(self) -> None:
        self._previous_item_ids: set[str] = set()

    def print_step(self, step: DemoStep) -> None:
        match step:
            case MailStep():
                _print_mail(step)
            case ExamStep():
                _print_exam(step, self._previous_item_ids)
                self._previous_item_ids = {item.id for item in step.items}
            case CalibrationStep():
                _print_calibration(step)


def _print_mail(step: MailStep) -> None:
    print_text(f"\n== A customer writes in, over SMTP\n{_quote_text(step.question)}")
    if step.reply:
        print_text(f"The relay receives this reply:\n{_quote_text(step.reply)}")
    else:
        print_text(f"No FAQ entry matches well enough ({step.reason}), so the mail waits for an agent.")


def _print_exam(step: ExamStep, previous_item_ids: set[str]) -> None:
    print_text(f"\n== The LMS requests {step.exam_id}: 20 questions, every topic, 20 to 25 minutes")
    print_text(f"Assembled in {step.seconds:.2f} s. Mean discrimination: {step.mean_discrimination:.3f}.")
    new_items = [item for item in step.items if item.id not in previous_item_ids]
    if previous_item_ids:
        print_text(f"With the new statistics, {len(new_items)} questions replace weaker ones:")
    rows = ((item.id, ", ".join(item.concepts), item.p, item.discrimination, item.text) for item in new_items)
    print_table(("item", "topic", "P", "D", "question"), rows)


def _print_calibration(step: CalibrationStep) -> None:
    print_text(f"== A simulated class of {step.candidates} sits it, and the LMS sends the results")
    print_text(
        f"Reliability (alpha) is {step.alpha:.2f}. The bank's difficulty P and discrimination D change:"
    )
    rows = (
        (old.id, f"{old.p:.2f} → {new.p:.2f}", f"{old.discrimination:.2f} → {new.discrimination:.2f}")
        for old, new in zip(step.before, step.after, strict=True)
    )
    print_table(("item", "P", "D"), rows)


def _quote_text(text: str) -> str:
    return indent(text.strip(), "  │ ", lambda _: True)

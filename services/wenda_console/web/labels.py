"""People's words for the names that the services use."""

from wenda_console.web.i18n import _

REASONS = {
    "matched": _("Matched the FAQ"),
    "unsure": _("No sure match"),
    "partly-unsure": _("One part has no sure match"),
    "no-question": _("No question found"),
    "too-long": _("Too long to match"),
    "empty-faq": _("The FAQ is empty"),
    "entry-not-approved": _("Entry is for agents only, or expired"),
    "draft": _("Draft to approve"),
    "did-not-help": _("The answer did not help"),
    "reply-failed": _("The reply could not be sent"),
    "reply-bounced": _("The reply bounced"),
    "agent": _("Handled by an agent"),
    "reopened": _("Reopened"),
    "restored": _("Restored from ignored mail"),
    "complaint-report": _("Complaint report"),
    "read-receipt": _("Read receipt"),
    "bounce": _("Bounce"),
    "own-mail": _("Our own mail"),
    "auto-reply": _("Out-of-office reply"),
    "null-sender": _("Sent by a mail server"),
    "mailing-list": _("Mailing list"),
    "machine-notice": _("Machine notice"),
    "repeat": _("Repeat of an earlier mail"),
    "no-sender": _("No usable sender"),
    "unverified-sender": _("Sender may be forged"),
    "spam": _("Flagged as spam"),
    "web-form": _("From a web form"),
    "replies-suppressed": _("Sender refuses automatic replies"),
    "auto-generated": _("Marked as auto-generated"),
    "maybe-automatic": _("May be from a machine"),
    "list-to-alias": _("List mail to an alias"),
    "undeliverable": _("Address has bounced"),
    "follow-up": _("Follow-up"),
    "sender-cap": _("Daily limit for this sender"),
    "conversation-cap": _("Hourly limit for this subject"),
    "overall-cap": _("Hourly limit for the desk"),
    "unreadable": _("Could not be read"),
    "wants-a-person": _("Asks for a person"),
    "empty": _("No new text"),
}
STATES = {
    "waiting": _("Waiting"),
    "answered": _("Answered"),
    "closed": _("Closed"),
    "sent": _("Sent"),
    "failed": _("Failed"),
    "bounced": _("Bounced"),
    "open": _("Open"),
    "calibrating": _("Calibrating"),
    "calibrated": _("Calibrated"),
    "withdrawn": _("Withdrawn"),
}
PEOPLE = {"agent": _("Agent"), "lead": _("Support lead"), "teacher": _("Teacher"), "operator": _("Operator")}
SERVICES = {
    "mail": _("Mail"),
    "assembly": _("Assembly"),
    "calibration": _("Calibration"),
    "console": _("Console"),
}
FLAGS = {
    "mis-keyed": _("Probably mis-keyed"),
    "negative-discrimination": _("Negative discrimination"),
    "dead-distractor": _("Dead distractor"),
    "drift": _("Drift"),
    "misfit": _("Misfit"),
    "bias": _("Bias between groups"),
    "no-variation": _("Everyone scored the same"),
}
# An author's own types, levels and columns are shown as written.
TERMS = {
    "": _("Not given"),
    "single": _("Single choice"),
    "multiple": _("Multiple choice"),
    "truefalse": _("True or false"),
    "short": _("Short answer"),
    "numeric": _("Numeric"),
    "matching": _("Matching"),
    "essay": _("Essay"),
    "easy": _("Easy"),
    "medium": _("Medium"),
    "hard": _("Hard"),
    "true": _("True"),
    "false": _("False"),
}
FIELDS = {
    "type": _("Type"),
    "level": _("Level"),
    "concepts": _("Concept"),
    "p": _("Difficulty P"),
    "discrimination": _("Discrimination D"),
    "seconds": _("Seconds"),
    "a": _("IRT a"),
    "b": _("IRT b"),
    "c": _("IRT c"),
}
TEMPLATES = {
    "answer": _("Automatic reply"),
    "agent": _("Agent's reply"),
    "acknowledgement": _("Acknowledgement"),
    "notice": _("Notice to the team"),
    "frame": _("HTML frame"),
}
METHODS = {"mean": _("Group mean"), "network": _("Neural network"), "tree": _("Regression tree")}

LABELS = {
    "reason": REASONS,
    "state": STATES,
    "role": PEOPLE,
    "service": SERVICES,
    "flag": FLAGS,
    "term": TERMS,
    "field": FIELDS,
    "template": TEMPLATES,
    "method": METHODS,
}

"""Rename tables, columns and their indexes to the terms in the glossary of docs/architecture.md."""

from alembic import op

revision = "0009"
down_revision = "0008"

TABLE_NAMES = {
    "outcome": "response",
    "picture": "image",
    "original": "raw_message",
    "reply_tally": "reply_counter",
    "faq_inquiry": "faq_feedback",
    "prediction_round": "prediction_run",
    "console_login": "console_session",
    "bank_share": "bank_grant",
    "viewer": "conversation_viewer",
}
# Keyed by the table's new name.
COLUMN_NAMES = {
    "inbox": {"decision": "result"},
    "mail": {"topic": "base_subject", "verdict": "match_result"},
    "reply": {"echoed_topic": "echoed_subject"},
    "faq_feedback": {
        "guess": "predicted_entry_id",
        "sure": "is_confident",
        "labelled": "is_labeled",
        "label": "label_entry_id",
        "helped": "was_helpful",
        "taught_at": "learned_at",
    },
    "sitting": {"outcome": "result"},
    "item_history": {"ledger": "calibration_state"},
    "login_attempt": {"made_at": "attempted_at"},
    "bank_grant": {"holder": "principal"},
}
# Each index's old name, with its table and columns under their new names.
INDEXES = {
    "ix_outcome_request": ("response", ["request"]),
    "ix_outcome_created_at": ("response", ["created_at"]),
    "ix_outcome_correlation_id": ("response", ["correlation_id"]),
    "ix_original_envelope_sender": ("raw_message", ["envelope_sender"]),
    "ix_reply_echoed_topic": ("reply", ["echoed_subject", "created_at"]),
    "ix_faq_inquiry_customer": ("faq_feedback", ["customer"]),
    "ix_faq_inquiry_asked_at": ("faq_feedback", ["asked_at"]),
    "ix_faq_inquiry_taught_at": ("faq_feedback", ["learned_at"]),
    "ix_console_login_name": ("console_session", ["name"]),
}


def upgrade() -> None:
    for old_name, new_name in TABLE_NAMES.items():
        op.rename_table(old_name, new_name)
    for table_name, column_names in COLUMN_NAMES.items():
        for old_name, new_name in column_names.items():
            op.alter_column(table_name, old_name, new_column_name=new_name)
    for old_name, (table_name, columns) in INDEXES.items():  # SQLite cannot rename an index.
        op.drop_index(old_name)
        op.create_index(f"ix_{table_name}_{columns[0]}", table_name, columns)

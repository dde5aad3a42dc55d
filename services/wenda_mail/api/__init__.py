"""The mail service's interface for the console and the CLI.

Each name is imported on first use, so a caller loads the tokenizer or SQLAlchemy only if it needs them.
"""

# ruff: noqa: F401
# mypy: implicit-reexport

from typing import TYPE_CHECKING

from wenda_runtime.lazy_exports import build_lazy_getattr

if TYPE_CHECKING:
    from wenda_mail.api.conversations import send_agent_reply
    from wenda_mail.api.diagnostics import check_mailbox, check_relay
    from wenda_mail.api.faq import (
        import_mail_archive,
        load_entry_suggestions,
        load_group_questions,
        load_readiness_report,
    )
    from wenda_mail.api.simulation import SimulatedFollowUp, SimulatedMail, store_simulated_mail
    from wenda_mail.api.triage import build_triage_policy, explain_mail_files
    from wenda_mail.client import request_connection_test, request_entry_suggestions, request_match
    from wenda_mail.conversations.agent_actions import (
        MAX_ATTACHMENTS_MIB,
        RevisionConflictError,
        add_note,
        approve_draft,
        assign_conversation,
        close_conversation,
        create_entry_from_conversation,
        reopen_conversation,
        restore_ignored_mail,
        unassign_conversations,
    )
    from wenda_mail.conversations.customers import (
        erase_customer,
        export_customer,
        find_derived_entries,
        load_customer,
        unblock_address,
    )
    from wenda_mail.conversations.queries import (
        ConversationDetail,
        ConversationSummary,
        MailBacklog,
        count_waiting_conversations,
        list_conversations,
        list_ignored_mail,
        load_backlog,
        load_conversation,
        load_raw_message,
        load_reply_file,
        load_reply_file_names,
        localize_stored_error,
        search_conversations,
    )
    from wenda_mail.conversations.reports import ReportPeriod, load_performance_report
    from wenda_mail.conversations.search import normalize_for_search, parse_search_terms
    from wenda_mail.events import QUEUES
    from wenda_mail.faq.entries import Faq, FaqEntry, compute_expiry
    from wenda_mail.faq.importer import import_faq, list_faq_imports, preview_faq_import, undo_faq_import
    from wenda_mail.faq.lexicon_files import read_lexicon, write_lexicon
    from wenda_mail.faq.merge import Resolution
    from wenda_mail.faq.reader import read_faq, read_valid_rows
    from wenda_mail.faq.repository import (
        delete_entry,
        load_entries,
        load_lexicon,
        store_lexicon,
        update_entry,
    )
    from wenda_mail.faq.writer import write_faq, write_faq_template
    from wenda_mail.learning.archive_import import ArchiveImportSummary
    from wenda_mail.learning.evaluation import read_labeled_questions, read_question_column, replay_history
    from wenda_mail.learning.ratings import RatingForm, load_rating_form, store_rating
    from wenda_mail.learning.repository import (
        create_entry_from_questions,
        label_questions,
        list_learned_feedback,
        load_training_data,
        undo_learning,
    )
    from wenda_mail.learning.trainer import (
        FaqTrainer,
        find_training_conflicts,
        read_training_data,
        validate_embedding_model,
    )
    from wenda_mail.learning.training_data import TrainingData
    from wenda_mail.mailbox_config.consent import ConsentRequest
    from wenda_mail.mailbox_config.repository import (
        MailboxConnection,
        disconnect_mailbox,
        find_missing_key_problem,
        list_paused_queues,
        load_connection,
        load_effective_settings,
    )
    from wenda_mail.maintenance import (
        find_last_mail_time,
        hold_replies,
        list_mail_ids,
        purge_expired_mail,
        release_replies,
    )
    from wenda_mail.matching.cases import Lexicon, MatcherOptions, MatchMethod
    from wenda_mail.matching.result import MatchResult
    from wenda_mail.outbound.template_repository import (
        BUNDLED_TEMPLATES,
        load_template,
        load_templates,
        reset_template,
        store_template,
    )
    from wenda_mail.parsing.body import MessageContents, parse_contents
    from wenda_mail.schema import ConversationState, MailRow, NoteRow, ReplyKind, ReplyRow
    from wenda_mail.settings import PLACEHOLDER_ADDRESS, Address, MailSettings
    from wenda_mail.status_flags import (
        FAQ_FAILING,
        MAILBOX_FAILING,
        RELAY_FAILING,
        REPLIES_HELD,
    )
    from wenda_mail.transport.oauth import TokenRefreshError
else:
    __getattr__ = build_lazy_getattr(__name__)

"""The console's tables. Secrets are stored only as hashes."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import JSON
from sqlmodel import Field, SQLModel

from wenda_runtime.columns import UtcTime, build_serial_key


class Role(StrEnum):
    AGENT = "agent"
    LEAD = "lead"
    TEACHER = "teacher"
    OPERATOR = "operator"


class UserRow(SQLModel, table=True):
    __tablename__ = "console_user"

    name: str = Field(primary_key=True)
    password_hash: str
    roles: list[str] = Field(sa_type=JSON)
    created_at: datetime = Field(sa_type=UtcTime)

    @property
    def principal(self) -> str:
        return f"user:{self.name}"

    def has_role(self, role: str) -> bool:
        """Return whether the user has `role`. A support lead also has the agent role."""
        return role in self.roles or (role == Role.AGENT and Role.LEAD in self.roles)


class SessionRow(SQLModel, table=True):
    __tablename__ = "console_session"

    digest: str = Field(primary_key=True)
    name: str = Field(foreign_key="console_user.name", ondelete="CASCADE", index=True)
    expires_at: datetime = Field(sa_type=UtcTime)


class LoginAttemptRow(SQLModel, table=True):
    """A login attempt that failed, or that is being verified."""

    __tablename__ = "login_attempt"

    id: int = build_serial_key()
    name_digest: str  # Hashed, because people type passwords into the name field by mistake.
    address: str
    attempted_at: datetime = Field(sa_type=UtcTime)


class SetupLinkRow(SQLModel, table=True):
    __tablename__ = "setup_link"

    digest: str = Field(primary_key=True)
    expires_at: datetime = Field(sa_type=UtcTime)


class ApiTokenRow(SQLModel, table=True):
    __tablename__ = "api_token"

    name: str = Field(primary_key=True)
    digest: str = Field(index=True)
    created_at: datetime = Field(sa_type=UtcTime)

    @property
    def principal(self) -> str:
        return f"token:{self.name}"


class BankGrantRow(SQLModel, table=True):
    """Gives a user or an API token access to a bank."""

    __tablename__ = "bank_grant"

    principal: str = Field(primary_key=True)  # `user:NAME` or `token:NAME`.
    bank: str = Field(primary_key=True)
    is_owner: bool = False  # True for at most one user of each bank.


class ApiRequestRow(SQLModel, table=True):
    """A request submitted over HTTP, kept for idempotency and for authorizing reads of its response."""

    __tablename__ = "api_request"

    id: str = Field(primary_key=True)  # Also the correlation id of its responses.
    token: str = Field(foreign_key="api_token.name", ondelete="CASCADE")
    bank: str
    digest: str  # The hash of the event type and the data.
    created_at: datetime = Field(sa_type=UtcTime, index=True)


class ConversationViewerRow(SQLModel, table=True):
    """The conversation that an agent has open."""

    __tablename__ = "conversation_viewer"

    name: str = Field(primary_key=True, foreign_key="console_user.name", ondelete="CASCADE")
    conversation_id: str
    is_writing: bool
    seen_at: datetime = Field(sa_type=UtcTime)


class BlueprintRow(SQLModel, table=True):
    __tablename__ = "blueprint"

    bank: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    content: str  # A `Blueprint`, as JSON.
    saved_at: datetime = Field(sa_type=UtcTime)
    saved_by: str = ""  # A user's name, if it is known.

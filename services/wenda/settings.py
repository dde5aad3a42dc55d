"""The settings of all services, from `WENDA_*` environment variables and then from `.env`."""

from pydantic import HttpUrl, PositiveFloat, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from wenda_console.api import ConsoleSettings
from wenda_mail.api import MailSettings
from wenda_runtime.errors import InputProblem, InvalidInputError, get_field_error_message
from wenda_runtime.i18n import LocalizedText, join_clauses

ENV_PREFIX = "WENDA_"
ENV_FILE = ".env"
ENV_FILE_ENCODING = "utf-8-sig"


class Settings(ConsoleSettings, MailSettings):
    alert_webhook: HttpUrl | None = None
    silence_hours: PositiveFloat = 72
    mail_days: PositiveFloat | None = None


class _EnvironmentSettings(BaseSettings, Settings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX,
        env_file=ENV_FILE,
        env_file_encoding=ENV_FILE_ENCODING,
        env_ignore_empty=True,
        enable_decoding=False,
        extra="ignore",
    )


def load_settings() -> Settings:
    """Read and validate the settings. An error names the variable but not its value, which may be secret."""
    try:
        return _EnvironmentSettings()
    except ValidationError as error:
        raise InvalidInputError(join_clauses(map(_describe_setting_error, error.errors()))) from None
    except (SettingsError, UnicodeDecodeError) as error:
        raise InvalidInputError("cli.env_file_unreadable", detail=str(error)) from None


def get_variable_name(field_name: str) -> str:
    return ENV_PREFIX + field_name.upper()


def _describe_setting_error(details: ErrorDetails) -> LocalizedText:
    message = get_field_error_message(details)
    if not details["loc"]:
        return message
    return InputProblem(get_variable_name(str(details["loc"][0])), message).to_text()

"""Presets for mail providers: their servers, and their setup instructions."""

from dataclasses import dataclass

from wenda_console.web.i18n import _

_MICROSOFT_OAUTH_URL = "https://login.microsoftonline.com/{tenant}/oauth2/v2.0"
_OUTLOOK_RESOURCE = "https://outlook.office.com"
_AUTH_CODE_HELP = _(
    "Switch on IMAP and SMTP in the mailbox's settings. Its authorisation code is the password."
)


@dataclass(frozen=True)
class MailProvider:
    name: str
    instructions: str
    imap_host: str = ""
    smtp_host: str = ""
    smtp_port: int = 465
    authorization_url: str = ""  # In this URL and the next, `{tenant}` stands for the organization.
    token_url: str = ""
    scope: str = ""
    oauth_instructions: str = ""
    needs_oauth: bool = False


PROVIDERS = {
    "google": MailProvider(
        "Google",
        _("Turn on 2-Step Verification in the Google Account, and create an app password to use here."),
        "imap.gmail.com",
        "smtp.gmail.com",
        # Google issues a refresh token only with both of these parameters.
        authorization_url="https://accounts.google.com/o/oauth2/v2/auth?access_type=offline&prompt=consent",
        token_url="https://oauth2.googleapis.com/token",
        scope="https://mail.google.com/",
        oauth_instructions=_(
            "In Google Cloud, create an OAuth client for a web application, with this redirect URI:"
        ),
    ),
    "microsoft": MailProvider(
        "Microsoft 365",
        _("Microsoft needs OAuth. Ask your administrator for an app with IMAP and SMTP rights."),
        "outlook.office365.com",
        "smtp.office365.com",
        587,
        authorization_url=f"{_MICROSOFT_OAUTH_URL}/authorize?prompt=select_account",
        token_url=f"{_MICROSOFT_OAUTH_URL}/token",
        scope=f"{_OUTLOOK_RESOURCE}/IMAP.AccessAsUser.All {_OUTLOOK_RESOURCE}/SMTP.Send offline_access",
        oauth_instructions=_(
            "In Microsoft Entra, register a web app and give it a client secret, with this redirect URI:"
        ),
        needs_oauth=True,
    ),
    "qq": MailProvider(_("Tencent QQ Mail"), _AUTH_CODE_HELP, "imap.qq.com", "smtp.qq.com"),
    "exmail": MailProvider(_("Tencent Exmail"), _AUTH_CODE_HELP, "imap.exmail.qq.com", "smtp.exmail.qq.com"),
    "163": MailProvider(_("NetEase 163"), _AUTH_CODE_HELP, "imap.163.com", "smtp.163.com"),
    "126": MailProvider(_("NetEase 126"), _AUTH_CODE_HELP, "imap.126.com", "smtp.126.com"),
    "qiye": MailProvider(_("NetEase Enterprise"), _AUTH_CODE_HELP, "imap.qiye.163.com", "smtp.qiye.163.com"),
    "other": MailProvider(
        _("Another provider"),
        _("Your provider's help pages name its IMAP and SMTP servers."),
        oauth_instructions=_("Register an OAuth client with your provider, with this redirect URI:"),
    ),
}

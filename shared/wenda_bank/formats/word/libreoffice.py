"""Converts other word processors' files to .docx with LibreOffice."""

import os
import shutil
import signal
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from wenda_runtime.errors import InvalidInputError

CONVERSION_TIMEOUT_SECONDS = 120

_SETTINGS = (
    # A document must neither run macros, nor embed the local files and web pages that it links to.
    ("Security/Scripting", "DisableMacrosExecution", "true"),
    ("Security/Scripting", "BlockUntrustedRefererLinks", "true"),
    # MathType objects stay as they are, since LibreOffice loses parts of them.
    ("Filter/Microsoft/Import", "MathTypeToMath", "false"),
)
_SETTINGS_XML = '<oor:items xmlns:oor="http://openoffice.org/2001/registry">{}</oor:items>'.format(
    "".join(
        f'<item oor:path="/org.openoffice.Office.Common/{path}">'
        f'<prop oor:name="{name}" oor:op="fuse"><value>{value}</value></prop></item>'
        for path, name, value in _SETTINGS
    )
)


def convert_to_docx(content: bytes, suffix: str, source: str) -> bytes:
    """Return the document `content` as a .docx file. `source` names it in errors.

    Raises `InvalidInputError` if LibreOffice is not installed, or cannot convert the file in time.
    """
    if not (executable := shutil.which("soffice")):
        raise InvalidInputError("question_file.convert_to_docx", source=source)
    with TemporaryDirectory(prefix="wenda-") as directory_name:
        # A private profile lets conversions run concurrently, and beside a user's open LibreOffice.
        directory = Path(directory_name)
        settings_path = directory / "profile" / "user" / "registrymodifications.xcu"
        settings_path.parent.mkdir(parents=True)
        settings_path.write_text(_SETTINGS_XML)
        input_path = directory / f"paper{suffix}"
        input_path.write_bytes(content)
        profile_option = f"-env:UserInstallation={(directory / 'profile').as_uri()}"
        command = [executable, profile_option, "--headless", "--convert-to", "docx", input_path.name]
        _run_conversion(command, directory, source)
        if not (output_path := input_path.with_suffix(".docx")).exists():
            raise InvalidInputError("question_file.legacy_word_file", source=source)
        return output_path.read_bytes()


def _run_conversion(command: list[str], directory: Path, source: str) -> None:
    null = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=directory, stdin=null, stdout=null, stderr=null, process_group=0
    ) as process:
        try:
            process.wait(CONVERSION_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired as error:
            os.killpg(process.pid, signal.SIGKILL)  # `soffice` is a launcher, whose child does the work.
            raise InvalidInputError(
                "paper.conversion_timeout", source=source, seconds=CONVERSION_TIMEOUT_SECONDS
            ) from error

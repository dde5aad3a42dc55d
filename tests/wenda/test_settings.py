import pytest

from tests.support.command import run_wenda, run_wenda_json


@pytest.mark.parametrize(
    ("arguments", "settings", "expected_text"),
    [
        (("serve", "mail"), {}, "WENDA_AMQP_URL"),
        (("up",), {"smtp_port": "many"}, "WENDA_SMTP_PORT"),
        (("up",), {"relay_url": "smtp://127.0.0.1"}, "WENDA_ADDRESS"),
        (("up",), {"relay_url": "smtp://user:se/cret@127.0.0.1"}, "WENDA_RELAY_URL must look like"),
        (("status",), {"database_url": "mysql://user:secret@127.0.0.1"}, "WENDA_DATABASE_URL"),
        (("status",), {"database_url": "postgresql://user:secret/x@127.0.0.1"}, "percent-encode"),
        (("conversation", "show", "nothing"), {}, "conversation 'nothing': not found"),
    ],
)
def test_an_invalid_setting_or_argument_is_named_in_one_line_without_secrets(
    tmp_path, arguments, settings, expected_text
):
    process = run_wenda(tmp_path, *arguments, **settings)
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)
    assert expected_text in process.stderr
    assert "cret" not in process.stderr


@pytest.mark.parametrize(
    ("variables", "expected_directory"), [({}, "from-file"), ({"data_dir": "from-variable"}, "from-variable")]
)
def test_settings_come_from_a_dotenv_file_unless_a_variable_overrides_them(
    tmp_path, variables, expected_directory
):
    (tmp_path / ".env").write_text("WENDA_DATA_DIR=from-file\r\nOTHER_PROGRAM=1\r\n", "utf-8-sig")
    run_wenda_json(tmp_path, "status", **variables)
    assert [path.parent.name for path in tmp_path.glob("*/wenda.db")] == [expected_directory]

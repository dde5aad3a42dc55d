from urllib.parse import unquote, urljoin, urlsplit

from hypothesis import given
from hypothesis import strategies as st

from wenda_console.web.files import sanitize_file_name
from wenda_console.web.urls import build_url, sanitize_redirect_url

texts = st.text(st.sampled_from("/\\%?#:@. \t\n\0a題")) | st.text()


@given(texts)
def test_name_stays_one_path_segment(name):
    _, first_segment, second_segment = urlsplit(build_url("banks", name)).path.split("/")
    assert (first_segment, unquote(second_segment)) == ("banks", name)


@given(texts)
def test_redirect_never_leaves_the_site(url):
    browser_url = sanitize_redirect_url(url).replace("\\", "/")  # Browsers read a backslash as a slash.
    assert urlsplit(urljoin("http://console/login", browser_url)).netloc == "console"


@given(texts)
def test_file_name_has_no_directory_and_keeps_its_suffix(stem):
    name = sanitize_file_name(f"a{stem}b.csv")
    assert name.endswith("b.csv")
    assert not set(name) & set("/\\\0\n")

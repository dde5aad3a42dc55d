from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wenda_mail.faq.entries import Faq, FaqEntry
from wenda_mail.faq.merge import merge_faq

HEADER = "id,question,answer\n"


class InMemoryFaq:
    def __init__(self):
        self.entries = {}
        self.bases = {}

    def import_faq(self, faq, resolution=None):
        changes = merge_faq(list(self.entries.values()), self.bases, faq, lambda _: resolution)
        for change in [] if changes.unresolved else changes.entry_changes:
            self.entries[change.after.id], self.bases[change.after.id] = change.after, change.base_after
        return changes

    def edit_entry(self, entry_id, **values):
        self.entries[entry_id] = replace(self.entries[entry_id], **values)


@pytest.fixture
def stored():
    return InMemoryFaq()


@pytest.fixture
def import_text(stored, read_faq_text):
    return lambda text, resolution=None: stored.import_faq(read_faq_text(text), resolution)


def test_generated_ids_survive_edits_and_reordering(stored, import_text):
    first_id, second_id, _ = (entry.id for entry in import_text("question,answer\nq1,a1\nq2,a2\nq3,a3").added)
    changes = import_text("question,answer\nq4,a4\nq3,a3\nq2 reworded,a2\nq1,a1 corrected")
    assert [change.after.id for change in changes.updates] == [second_id, first_id]
    assert ([entry.answer for entry in changes.added], changes.unchanged) == (["a4"], 1)
    assert stored.entries[first_id].answer == "a1 corrected"


def test_a_file_removes_a_restriction_only_if_it_has_the_column(stored, import_text):
    import_text("id,question,answer,僅限客服\na,q,x,是")
    import_text(HEADER + "a,q,y")
    assert stored.entries["a"] == FaqEntry("a", "y", ("q",), agents_only=True)
    import_text("id,question,answer,僅限客服\na,q,y,")
    assert not stored.entries["a"].agents_only


def test_changes_to_different_fields_are_merged(stored, import_text):
    import_text(HEADER + "a,q1,x\na,q2,\na,q3,")
    stored.edit_entry("a", agents_only=True, phrasings=("q1", "q3", "typed"))
    import_text("id,question,answer,agents_only\na,q1,y,\na,q2,,\na,q4,,")
    assert stored.entries["a"] == FaqEntry("a", "y", ("q1", "q4", "typed"), agents_only=True)


@pytest.mark.parametrize(("resolution", "answer"), [(None, "edited"), ("keep", "edited"), ("replace", "y")])
def test_changes_to_one_field_conflict(stored, import_text, resolution, answer):
    import_text(HEADER + "a,q,x")
    stored.edit_entry("a", answer="edited")
    (divergence,) = import_text(HEADER + "a,q,y", resolution).divergences
    assert (divergence.kind, divergence.resolution, stored.entries["a"].answer) == (
        "conflict",
        resolution,
        answer,
    )


def test_an_entry_without_a_base_conflicts_only_if_it_differs(stored, import_text):
    stored.entries["a"] = FaqEntry("a", "x", ("q",))
    assert import_text(HEADER + "a,q,y").unresolved
    assert import_text(HEADER + "a,q,x").unchanged == 1
    assert len(import_text(HEADER + "a,q,y").updates) == 1


def test_a_deleted_entry_returns_only_on_request(stored, import_text):
    import_text(HEADER + "a,q,x")
    del stored.entries["a"]
    assert not import_text(HEADER + "a,q,x").added
    assert import_text(HEADER + "a,q,x", "replace").added


def test_an_unrelated_entry_under_a_used_id_is_kept_apart_in_later_imports(stored, import_text):
    first_file, second_file = HEADER + "1,門市幾點開門,上午十點", HEADER + "1,可以開統編嗎,結帳時填寫"
    import_text(first_file)
    assert [divergence.kind for divergence in import_text(second_file).unresolved] == ["id-reused"]
    import_text(second_file, "keep")
    assert import_text(first_file).unchanged == import_text(second_file).unchanged == 1
    import_text(second_file + "即可")
    assert {entry.id: entry.answer for entry in stored.entries.values()} == {
        "1": "上午十點",
        "1-2": "結帳時填寫即可",
    }


def test_a_slightly_reworded_entry_keeps_its_id(import_text):
    import_text(HEADER + "1,門市幾點開門,每天上午十點開門")
    assert len(import_text(HEADER + "1,門市幾點開門呢,每天上午九點開門").updates) == 1


def test_renumbered_entries_keep_their_stored_ids(stored, import_text):
    import_text(HEADER + "1,退費,七天內\n2,補課,每期兩次")
    changes = import_text(HEADER + "1,停車,地下室\n2,退費,七天內\n3,補課,每期兩次")
    assert ([entry.answer for entry in changes.added], changes.unchanged) == (["地下室"], 2)
    assert (stored.entries["1"].answer, stored.entries["2"].answer) == ("七天內", "每期兩次")


def test_two_files_that_share_an_answer_do_not_remove_each_others_phrasings(stored, import_text):
    for question in ("退費", "補課", "補課", "退費"):
        import_text(f"question,answer\n{question},請洽櫃檯")
    (entry,) = stored.entries.values()
    assert set(entry.phrasings) == {"退費", "補課"}


entries = st.builds(
    FaqEntry,
    st.sampled_from("123"),
    st.sampled_from("wxyz"),
    st.lists(st.sampled_from("abcdef"), min_size=1, max_size=2, unique=True).map(tuple),
    st.booleans(),
)
faqs = st.lists(entries, min_size=1, max_size=3, unique_by=lambda entry: entry.id).map(tuple).map(Faq)


@given(st.lists(faqs, min_size=1, max_size=3), st.sampled_from(["keep", "replace"]))
def test_importing_a_file_again_changes_nothing(files, resolution):
    stored = InMemoryFaq()
    for faq in files:
        stored.import_faq(faq, resolution)
    expected_entries = dict(stored.entries)
    assert not stored.import_faq(files[-1]).unresolved
    assert stored.entries == expected_entries


@given(faqs, st.data())
def test_importing_a_file_again_keeps_any_edit(faq, data):
    stored = InMemoryFaq()
    stored.import_faq(faq)
    stored.entries |= {entry.id: replace(data.draw(entries), id=entry.id) for entry in faq.entries}
    expected_entries = dict(stored.entries)
    assert not stored.import_faq(faq).unresolved
    assert stored.entries == expected_entries

from dataclasses import replace

from tests.support.smtp import SAMPLES_DIRECTORY
from wenda_mail.learning.trainer import FaqTrainer, read_training_data
from wenda_mail.learning.training_data import MAX_RATINGS_PER_SENDER, FeedbackRecord, derive_training_signals
from wenda_mail.matching.cases import MatcherOptions, PredictionOutcome

SAMPLE_DATA = read_training_data(SAMPLES_DIRECTORY / "faq.csv")


def train_with_feedback(*records):
    return FaqTrainer(MatcherOptions()).train(replace(SAMPLE_DATA, feedback=records))


def build_rating(question, entry_id, was_helpful, index=0, customer="lin@example.org"):
    return FeedbackRecord(
        f"m{index}", customer, question, entry_id, 0.7, is_confident=True, was_helpful=was_helpful
    )


def build_label(question, entry_id):
    return FeedbackRecord("m", "lin@example.org", question, is_labeled=True, label_entry_id=entry_id)


def compute_confidence(matcher, question):
    return matcher.match(question).parts[0].confidence


def test_a_labeled_mail_is_retained_without_its_small_talk_and_is_never_quoted():
    matcher = train_with_feedback(build_label("您好：\n可以刷悠遊卡嗎？\n謝謝\n林美華 敬上", "payment"))
    result = matcher.match("可以刷悠游卡吗")
    nearest_case = result.parts[0].nearest[0]
    assert (result.entries, nearest_case.mail_id, nearest_case.phrasing) == (("payment",), "m", None)
    assert matcher.match("您好：\n謝謝\n林美華 敬上").entries == ()


def test_an_out_of_scope_label_prevents_the_same_false_positive():
    question = "請問海外運費怎麼算？"
    assert train_with_feedback().match(question).entries == ("shipping_fee",)
    matcher = train_with_feedback(build_label(question, None))
    assert matcher.match(question).entries == ()
    assert matcher.match("請問運費怎麼算？").entries == ("shipping_fee",)


def test_a_positive_rating_raises_the_confidence_and_a_negative_one_lowers_it():
    question = "離島的運費是多少"
    positive_confidence, negative_confidence = (
        compute_confidence(train_with_feedback(build_rating(question, "shipping_fee", was_helpful)), question)
        for was_helpful in (True, False)
    )
    unrated_confidence = compute_confidence(train_with_feedback(), question)
    assert negative_confidence + 0.05 < unrated_confidence < positive_confidence - 0.05


def test_one_sender_cannot_suppress_an_entry_with_negative_ratings():
    ratings = [
        build_rating("請問運費怎麼算？", "shipping_fee", False, index, f"l.in+{index}@example.org")
        for index in range(300)
    ]
    assert train_with_feedback(*ratings).match("請問運費怎麼算？").entries == ("shipping_fee",)


def test_one_sender_cannot_add_a_subject_to_an_entry_with_positive_ratings():
    ratings = [
        build_rating(f"請問運費怎麼算 寵物住宿{index}", "shipping_fee", True, index) for index in range(300)
    ]
    assert train_with_feedback(*ratings).match("寵物住宿").entries == ()


def test_only_a_senders_latest_ratings_count():
    ratings = [
        build_rating("q", f"e{index % 10}", False, index, f"lin+{index}@example.org") for index in range(50)
    ]
    cases, outcomes = derive_training_signals(ratings, {f"e{index}" for index in range(10)})
    assert [case.mail_id for case in cases] == [
        rating.mail_id for rating in ratings[-MAX_RATINGS_PER_SENDER:]
    ]
    assert outcomes == [PredictionOutcome(0.7, False)] * MAX_RATINGS_PER_SENDER


def test_a_case_of_a_deleted_entry_is_excluded():
    cases, _ = derive_training_signals([build_label("q", "deleted")], {"existing"})
    assert cases == []

"""The fixed texts of papers, sheets and templates, in each language."""

import re
from collections.abc import Sequence

from wenda_bank.item import Item
from wenda_runtime.i18n import LANGUAGES, Language

# Each tuple is in the order of `LANGUAGES`.
_TRANSLATIONS = {
    "single": ("Multiple choice", "單選題", "单选题"),
    "multiple": ("Multiple answer", "多選題", "多选题"),
    "truefalse": ("True or false", "是非題", "判断题"),
    "short": ("Short answer", "填充題", "填空题"),
    "numeric": ("Numerical answer", "數值題", "数值题"),
    "matching": ("Matching", "配合題", "匹配题"),
    "essay": ("Open questions", "問答題", "解答题"),
    "true": ("True", "○", "√"),
    "false": ("False", "×", "×"),
    "easy": ("easy", "易", "易"),
    "medium": ("medium", "中", "中"),
    "hard": ("hard", "難", "难"),
    "form_name": ("Form {}", "{}卷", "{}卷"),
    "teacher_copy": ("Teacher's copy", "教師用卷", "教师用卷"),
    "marks": (" ({} marks)", "（{}分）", "（{}分）"),
    "one_mark": (" (1 mark)", "（1分）", "（1分）"),
    "marks_each": (" ({} marks each, {} in all)", "（每題{}分，共{}分）", "（每题{}分，共{}分）"),
    "one_mark_each": (" (1 mark each, {1} in all)", "（每題1分，共{1}分）", "（每题1分，共{1}分）"),
    "paper_totals": ("{} questions, {} marks", "共{}題，滿分{}分", "共{}题，满分{}分"),
    "passage_instruction": (
        "Read the passage and answer questions {}–{}.",
        "閱讀下文，回答第{}～{}題。",
        "阅读下文，回答第{}～{}题。",
    ),
    "question_name": ("Q{}", "第{}題", "第{}题"),
    "marker": ("{}: ", "【{}】", "【{}】"),
    "colon": (": ", "：", "："),
    "candidate": ("Candidate", "學號", "学号"),
    "name": ("Name", "姓名", "姓名"),
    "class": ("Class", "班級", "班级"),
    "score": ("Score", "得分", "得分"),
    "form": ("Form", "卷別", "卷别"),
    "absent": ("Absent", "缺考", "缺考"),
    "item": ("Item", "題號", "题号"),
    "type": ("Type", "題型", "题型"),
    "question": ("Question", "題幹", "题干"),
    "option": ("Option {}", "選項{}", "选项{}"),
    "answer": ("Answer", "答案", "答案"),
    "explanation": ("Explanation", "解析", "解析"),
    "points": ("Points", "分值", "分值"),
    "level": ("Level", "難度", "难度"),
    "concepts": ("Concepts", "知識點", "知识点"),
    "source": ("Source", "來源", "来源"),
    "specification": ("Table of specifications", "雙向細目表", "双向细目表"),
    "specification_cell": ("{} (Q{})", "{}分（第{}題）", "{}分（第{}题）"),
    "total": ("Total marks", "合計", "合计"),
    "proportion": ("Share", "比例", "比例"),
    "unstated": ("(not stated)", "（未標示）", "（未标示）"),
}


def get_translations(language: Language) -> dict[str, str]:
    """Return every text in `language`, by key."""
    language_index = LANGUAGES.index(language)
    return {key: texts[language_index] for key, texts in _TRANSLATIONS.items()}


def detect_exam_language(items: Sequence[Item], title: str = "") -> Language:
    """Return the language of `items` and `title`.

    The script is the one whose legacy encoding, GB 2312 or Big5, covers more of the Han characters.
    """
    han_text = "".join(re.findall(r"[\u4e00-\u9fff]", title + "".join(item.text for item in items)))
    if not han_text:
        return "en"
    is_simplified = len(han_text.encode("gb2312", "ignore")) > len(han_text.encode("big5", "ignore"))
    return "zh-Hans" if is_simplified else "zh-Hant"

"""Regular expressions for the conventions of exam papers, in both Chinese scripts and in English."""

import re

# For use in character classes. U+FFFC is `OBJECT_CHARACTER`: a picture, an equation or a table.
KEY_LETTERS = "A-HＡ-Ｈ"
TRUTH_MARKS = "√✓✔×✗✘╳○〇"
KEY_SYMBOLS = f"{KEY_LETTERS}{TRUTH_MARKS}TOX对對錯错"
TRUTH_WORD = rf"正[確确]|[錯错][誤误]|[{TRUTH_MARKS}對对錯错TFXO]"
LETTER_KEY = rf"[{KEY_LETTERS}](?:[ 　,，、;；|｜&和]{{0,3}}[{KEY_LETTERS}]){{0,7}}"

_MARKER_NAMES_BY_FIELD = {
    "answer": "(?:[參参]考|正[確确]|[標标][準准]|[試试本][題题])?答案(?:要[點点]|示例)?"
    "|(?:correct |right )?answers?|ans|key",
    "explanation": "(?:答案|[試试][題题]|[題题]目)?(?:解析|解[釋释])|(?:小[問问]\\d+)?[詳详]解|解答|分析"
    "|[點点][評评睛撥拨]|[導导][語语]|explanation|solution|rationale",
    "difficulty": "[難难]易?度(?:[係系][數数])?|[難难]易程度|difficulty|level",
    "concepts": "知[識识][點点]|考[點点]|[專专][題题]|concepts?|topics?",
    "type": "[題题]型",
    "points": "分值|配分|分[數数]|marks|points",
    "source": "[來来]源|出[處处]",
    "body": "[題题][幹干文]",
    # A page that is saved from an LMS also has a candidate's response, which is not the key.
    "response": "(?:我的|你的|您的|[學学考]生|所[選选])答案|(?:本[題题])?得分|your answer",
}
_MARKER_GROUPS = "|".join(f"(?P<{field}>{names})" for field, names in _MARKER_NAMES_BY_FIELD.items())
_MARKER_NAME = "|".join(_MARKER_NAMES_BY_FIELD.values())

# A field marker such as 【答案】: in brackets anywhere, or at the start of a line and followed by a colon.
# The commonest may also stand mid-line before a colon, or at the start of a line without one.
# The name of the group that matched identifies the field.
FIELD_MARKER = re.compile(
    rf"(?:(?:[【〖《\[［]|^\ufffc)\s*(?=(?:{_MARKER_NAME})\s*[】〗》\]］])"
    rf"|(?:^[ \t　]*|(?:(?<=[\s。．.;；)）_\ufffcA-H])|[(（【\[［])"
    r"(?=(?:[參参]考|正[確确]|[標标][準准]|我的)?答案|解析|Answer))"
    rf"(?=(?:{_MARKER_NAME})\s*[是為为]?[:：∶])"
    r"|^[ \t　]*[\[【]?(?=(?:(?:[參参]考|正[確确]|[標标][準准])?答案|解析)"
    r"(?:[ \t　]|$|\d+[.．、-]"
    rf"|[是為为\]】]?[(（]?(?:{LETTER_KEY}|[{TRUTH_MARKS}])[)）]?[ 。]*$)))"
    rf"(?:{_MARKER_GROUPS})[ \t　]*(?:[】〗》\]］] *[:：]?|[是為为]?[:：∶]?)"
    r"|^[ \t　]*(?P<solution>[解答])[ 　]*[:：](?![ 　]*_)",
    re.IGNORECASE | re.MULTILINE,
)
# The space that a candidate fills in.
BLANK = re.compile(r"[_＿]{2,}|[(（][\s?？]*[)）]")
KEY_IN_BRACKETS = re.compile(  # Excludes P(A) and 圖(A).
    rf"(?<![A-Za-z圖图表])[(（\[【][\s_]*+({LETTER_KEY}|{TRUTH_WORD})[\s_\ufffc]*[)）\]】]"
    rf"|(?<![A-Za-z_])_++ *({LETTER_KEY}) *_+|(?<=[A-Za-z圖图表])[(（]\s+({LETTER_KEY})\s*[)）]"
)
# The page numbers and notices such as "please turn over" that are typed in the document body.
PAGE_BOILERPLATE = re.compile(
    r"\W*(?:.{0,20}第\s*(?:\d+|PAGE)\s*[頁页]\W*共\s*(?:\d+|NUMPAGES)\s*[頁页]"
    r"|(?:[試试][題题卷]|作答|本卷)(?:到此)?[結结]束.{0,15}|背面[尚還还]?有[試试]?[題题].{0,12}"
    r"|[請请]翻[面頁页].{0,8})\W*"
    r"|\s*(?:[-—=*~·]{6,}|[@#]{3,})\s*"  # A separator.
    r"|\W*(?:更正|勘[誤误])\W+第\s*\d+\s*[題题].*"  # An erratum, which is not about the question above it.
    r"|\s*【\d+\W\d+[題题]答案】\s*"
)
QUESTION_POINTS = re.compile(
    r"[(（](?:本小?[題题])?(?:[滿满]分|共)?\s*(\d{1,4}(?:\.\d+)?)\s*(?:分|marks?|points?)[)）]"
)
RANGE_DASH = r"\s*[-–—~～〜至到－﹣]{1,2}\s*"
# The question range in an instruction such as "read the text and answer questions 5-7".
PASSAGE_RANGE = re.compile(
    rf"(?:(?:回答|完成|作答|questions?)\D{{0,6}}|(?=\d{{1,5}}{RANGE_DASH}\d{{1,5}}\s*[題题](?:共用|[為为][題题]組|基[於于])))"
    rf"(?<!\d)(?P<first>\d{{1,5}})[題题]?(?:{RANGE_DASH}|[、,，])第?(?P<last>\d{{1,5}})"
    r"\s*(?:小?[題题]|[.:]|$|(?=are\b|refer\b))",
    re.IGNORECASE,
)
PASSAGE_INSTRUCTION = re.compile(
    r"[\s\ufffc]*(?:[(（][一二三四五六][)）])?\s*"
    r"(?:[請请]?[閱阅][讀读](?:下[面列文]|以下|短文|材料)|Read the )"
    r"|.*(?:完成|回答)(?:下[面列]|以下)?各?小[題题][。．.]?\s*$"
)

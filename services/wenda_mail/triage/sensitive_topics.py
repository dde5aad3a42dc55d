"""Detects reports that no stock answer fits: a stolen account or card, fraud, injury, or a legal threat."""

import re

_ACCOUNT = r"([帳账帐][號号戶户]|密[碼码]|[信郵邮]箱|卡|[個个][資资人]|身[分份])"
_AUTHORITY = (
    r"(消保|消基[會会]|消[協协]|消[費费]者(保[護护]|[協协][會会])|12315|工商局|市[場场][監监]|教育局|法院)"
)
_PATTERNS = (
    rf"{_ACCOUNT}[^，。？！\n]{{0,8}}([被遭][^，。？！\n]{{0,3}}([盜盗駭骇黑偷竊窃]|冒用|入侵|破解)|外[洩泄]|[洩泄][漏露])",
    r"[被遭]([別别他]人|陌生人|人)(登[入錄录陸陆]|修?改|[竄篡]改)|([異异]地|[異异]常|不明)登[入錄录]",
    r"[盜盗][刷號号用]|[被遭]人?([詐诈]?[騙骗]|冒名)|[詐诈][騙骗]([電电][話话]|[簡简]訊|短信|集[團团])",
    r"(有人|[別别]人|陌生人|他人)[^，。？！\n]{0,6}(登[入錄录陸陆]|改了|用了?)我的",
    r"不是我(本人)?(操作|登[入錄录]|下的|[買买]的|刷的|[訂订]的)",
    rf"([找向到去跟打給给]|通[報报]|[聯联][絡络繫系]){_AUTHORITY}|{_AUTHORITY}\w{{0,3}}([申投][訴诉]|[檢检舉举][舉举報报])",
    r"提告|起[訴诉]你|告你[們们]|[報报]警(?!器)|律[師师]函|存[證证]信函|法律(途[徑径]|行[動动]|程序)",
    r"(害|[導导]致|造成)[^，。？！\n]{0,6}(受[傷伤]|[過过]敏|中毒)|[燙烫割][傷伤]|送[醫医]|冒[煙烟]|[起著着]火|漏[電电]|性[騷骚][擾扰]",
    r"\b(account|password|card|identity)\b[^.?!\n]{0,30}\b(hacked|stolen|compromised|hijacked)",
    r"\b(hacked|stole|broke into) my\b|\bunauthori[sz]ed (charge|access|login|transaction|payment)",
    r"\b(been|was|got) (scammed|hacked)\b|\blegal action|\bsue you|\bmy (lawyer|attorney|solicitor)",
)
_SENSITIVE_REPORT = re.compile("|".join(_PATTERNS), re.IGNORECASE)


def has_sensitive_topic(question: str) -> bool:
    return bool(_SENSITIVE_REPORT.search(question))

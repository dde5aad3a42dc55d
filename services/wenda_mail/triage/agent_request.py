"""Detects a request for a human agent. Course names such as 真人 lessons and 人工智慧 must not match."""

import re

_STAFF = r"(真人|人工|[專专]人|客服(人[員员])?|工作人[員员]|主管|[經经]理|[負负][責责]人)"
_HUMAN = r"(真人|人工)(?!智|教|老[師师]|外教|授|批|[閱阅]|直播|一[對对]一|[課课]|[發发]音|翻)"
_PERSON = r"(an? |your )?(real |live )?(human|person|agent|some(one|body)|representative|manager|supervisor)"

_REQUEST_PATTERNS = (
    r"(真人|人工|[專专]人)(客服|服[務务]|回[覆复答電电]|[處处]理|[協协]助)",
    rf"([轉转]接?|[找搵要有換换]|[請请](?![問问]))一?[位個个]?{_HUMAN}|^{_HUMAN}\W*$",
    rf"([轉转]接|要找|想找)一?[位個个]?{_STAFF}(\W|$)",
    rf"{_STAFF}.{{0,3}}([跟和與与給给]我|([聯联][絡络繫系]|致[電电])我)",
    r"([請请]|麻[煩烦]).{0,6}(打[電电][話话][給给]我|致[電电]我|回[電电](?!子))|我要(投[訴诉]|申[訴诉])",
    r"(不要|[請请]勿|[別别]).{0,4}([機机]器人|自[動动]回[覆复]|罐[頭头])",
    rf"\b(speak|talk|chat|connect me|transfer me) (to|with) {_PERSON}",
    r"\b(real|live|actual) (person|human)|\b(want|need|can) a human|\bno (ro)?bots?\b",
    r"\b(please|someone|somebody|you) (call|phone) me|\bcall me back",
)
_AGENT_REQUEST = re.compile("|".join(_REQUEST_PATTERNS), re.IGNORECASE | re.MULTILINE)


def is_agent_request(question: str) -> bool:
    return bool(_AGENT_REQUEST.search(question))

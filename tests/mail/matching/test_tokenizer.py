import random

import jieba

from wenda_mail.matching.cases import Lexicon
from wenda_mail.matching.tokenizer import DICTIONARY_TOTAL_FREQUENCY, Tokenizer, segment_chinese

tokenize = Tokenizer(Lexicon()).tokenize


def test_the_lazy_dictionary_segments_like_jiebas_prefix_table():
    oracle = jieba.Tokenizer()
    oracle.FREQ, oracle.total = oracle.gen_pfdict(oracle.get_dict_file())
    oracle.initialized = True
    assert oracle.total == DICTIONARY_TOTAL_FREQUENCY
    rng, prefixes = random.Random(0), list(oracle.FREQ)
    for text in ["\u9fd5龟龄", *("".join(rng.choices(prefixes, k=5)) for _ in range(300))]:
        assert segment_chinese(text) == oracle.lcut(text, HMM=False)


def test_scripts_widths_and_cases_give_the_same_tokens():
    assert tokenize("ＡＰＰ帳號無法登入？") == tokenize("app账号无法登入?")
    assert tokenize("用iPhone付款") == ("用", "iphone", "付款")


def test_apostrophes_and_invisible_characters_do_not_split_a_word():
    assert tokenize("I can’t log\u200bin") == tokenize("i cant login") == ("i", "cant", "login")


def test_a_lexicon_term_is_one_token_in_either_script():
    assert "雲端學霸班" not in tokenize("雲端學霸班")
    assert Tokenizer(Lexicon(terms=("雲端學霸班",))).tokenize("报名云端学霸班") == ("报名", "云端学霸班")


def test_synonyms_are_replaced_by_the_first_but_not_inside_other_words():
    tokenizer = Tokenizer(Lexicon(synonyms=(("運費", "郵資", "P&P"), ("account", "acc"))))
    assert tokenizer.tokenize("郵資 p&p ACC access") == ("运费", "运费", "account", "access")


def test_stop_words_are_removed_but_not_from_longer_words():
    assert Tokenizer(Lexicon(stop_words=("的", "請問一下"))).tokenize("請問一下你的目的") == ("你", "目的")

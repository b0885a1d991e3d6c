"""English word forms that SQLite's Porter stemmer would keep apart."""

import re

# Each group is a word and its forms: irregular ones, and those whose stem comes out another (add, added: add, ad).
_GROUPS = """
    add added adding, alias aliases, analysis analyses, begin began begun, bias biases, bind bound,
    break broke broken, bring brought, build built, bus buses, buy bought, catch caught, child children,
    choose chose chosen, criterion criteria, diff diffed diffing, draw drew drawn, drive drove driven,
    embed embedded embedding embeddings, fail failure failures, fall fell fallen, find found,
    focus focused focuses focusing, forget forgot forgotten, free freed, freeze froze frozen, get got gotten,
    give gave given, go goes went gone, grow grew grown, hang hung, hide hid hidden, hold held, index indices,
    keep kept, know knew known, learn learnt, lose lost, make made, matrix matrices, mean meant, mouse mice,
    override overrode overridden, overwrite overwrote overwritten, pay paid, person people, queue queueing,
    rebuild rebuilt, rerun reran, rewrite rewrote rewritten, run ran, say said, see seen, sell sold, send sent,
    show shown, sleep slept, speak spoke spoken, spend spent, status statuses, stick stuck, take took taken,
    teach taught, tell told, think thought, throw threw thrown, try tried tries, understand understood,
    vertex vertices, wake woke woken, write wrote written
"""
_BASES = {form: base for base, *forms in map(str.split, _GROUPS.split(",")) for form in forms}
# deployment, exceeded, quickly
_ENDING = re.compile(r"(?:(?<=[aeo]y)(?:ment|er)s?|(?<=ceed)(?:ed|ing|s)|(?<=\w{3}[cdeghkmnrtw])ly)\Z")


def base_of(word: str) -> str:
    """`word` is in lower case."""
    return _BASES.get(word) or _ENDING.sub("", word)

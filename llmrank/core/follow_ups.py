"""Classification of a chat message as self-contained or as a follow-up, with no model.

It must work in the base install, for rerank APIs, so it uses lists of function words. In a
language that has no list, only the length of the message and the preceding question count.
"""

import re
from functools import cache
from typing import NamedTuple

_MAX_CHARACTERS = 300  # a longer message outweighs its context anyway
_MAX_ANSWER_WORDS = 5
_QUESTION_MARKS = ("?", "\uff1f", "\u061f")
_SENTENCE_END_PATTERN = re.compile(r"[.!:]\s+|[\u3002\uff01\uff1a]")
# "Anything else?" invites a new topic, so a short message after it is no answer.
_CLOSING_QUESTION_PATTERN = re.compile(
    r"\b(else|other questions?|sonst|noch etwas|autre chose|algo más|altro|mais alguma|ещ[её])\b",
    re.IGNORECASE,
)
_LETTER = r"[\w\u0900-\u0dff]"  # `\w` lacks the vowel signs of Indic scripts
# Thai, katakana and Han have no spaces, so a few characters count as a word.
_WORD = (
    rf"[\u0e00-\u0e7f]{{1,6}}|[\u30a0-\u30ff]+|[\u4e00-\u9fff]{{1,2}}|[\u3041-\u309f]|{_LETTER}+"
)


class _Lexicon(NamedTuple):
    """The function words of a language. Each field is space-separated regular expressions.

    Attributes:
        openers: Words that continue the previous sentence if they come first.
        references: Words that refer to something mentioned earlier.
        interrogatives: Question words.
        fillers: Other words that name no topic, including attributes such as a price.
    """

    openers: str
    references: str
    interrogatives: str
    fillers: str


# ruff: noqa: RUF001
_LEXICONS = (
    _Lexicon(
        "and but or also even only just for with without in on at from during after if then no",
        r"(?:what|how)\sabout what\sif it(?!(?:\s\w+){1,3}\sto\b) its they them their he she "
        r"him his her (?<![b-df-hj-ty]s\s)that this(?!\s(?:week|month|year|weekend)) these those "
        r"(?<!is\s)(?<!are\s)there(?!\s(?:is|are)) ones?(?!\smore) else instead "
        "same other another former latter",
        "what when where who why how which can do does is are",
        "a an the i you we me my your our to of about by as be am was were did have has s t m will "
        "would could should not yes ok okay so thanks thank please tell explain show give get need "
        "want it there this any some more much many long take takes work works mean really again "
        "now too possible available costs? prices? sizes? colou?rs? weight warranty examples? "
        "details? options? alternatives? difference steps? next first second last best "
        "cheap(?:er|est)",
    ),
    _Lexicon(
        "und aber oder auch nur für mit ohne im in am bei wenn nein",
        r"was\sist\smit wie\s(?:wäre|steht)\ses (?<!gibt\s)es er ihn ihm dies\w* "
        r"das(?!\s(?-i:[A-ZÄÖÜ])|\s\w+e\s) da(?:von|für|mit|zu|bei|nach|ran|rauf) dort andere\w*",
        "was wann wo wer warum wieso wie welche[mnrs]? kann gibt ist sind",
        "der die das den dem des ein(?:e[mnrs]?)? ich sie wir mir mich mein\\w* man es zu von hat "
        "haben habe nicht ja danke bitte mehr viele? lange noch kostet dauert geht preis beispiel",
    ),
    _Lexicon(
        "et mais ou aussi seulement pour avec sans en dans si non",
        r"ça cela ceci cet cette ces celui celle ceux ^(?!faut)\w+-(?:ils?|elles?) "
        r"^(?:ils?|elles?) l[ea](?=\s\w+(?:er|ir)\W*$) qu.en\sest autres? même",
        "quoi quand où qui pourquoi comment combien quel(?:le)?s? est puis",
        "le la les l un une de du des d je j vous mon ma mes à au ce c que qu il sont ai a t y pas "
        "oui merci plus temps coûte prix exemple",
    ),
    _Lexicon(
        "y pero o también solo para con sin en si no",
        r"qué\s(?:tal|hay\sde|pasa\scon) es[aeo]s? esto ell[ao]s? allí lo \w+[aei]rl[ao]s? otr[ao]",
        "qué cuándo dónde quién cómo cuánt[ao]s? cuál(?:es)? puedo hay",
        "el la los las un una de del a al por mi me se es está son tiene sí gracias más tiempo "
        "cuesta tarda dura precio ejemplo",
    ),
    _Lexicon(
        "e ma o anche solo per con senza in se no",
        r"quest[aeio] quell[aeio] ne \w+[aei]rl[aeio] altr[aeio] stess[ao]",
        "cosa che quando dove chi perché come quant[aeio] qual[ei]? posso",
        "il lo la l i gli le un una di del della a da mi[ao]? si è sono ha non sì grazie più tempo "
        "costa dura prezzo esempio",
    ),
    _Lexicon(
        "e mas ou também só para com sem em n[ao] se não",
        r"(?:n|d)?(?:isso|isto|ess[ae]s?|el[ae]s?) (?<=-)l[ao]s? outr[ao] mesm[ao]",
        "que quando onde quem porque como quant[ao]s? qual quais posso",
        "o a os as um uma de d[ao] por eu meu minha é são tem sim obrigad[ao] mais tempo custa "
        "demora preço exemplo",
    ),
    _Lexicon(
        "en maar of ook alleen voor met zonder in als nee",
        r"hoe\szit dat dit die deze hij daar\w* het(?=\W*$) andere?",
        "wat wanneer waar wie waarom hoe hoeveel welke? kan is zijn",
        "de het een ik je u mijn van op te er heb niet ja bedankt meer lang kost duurt prijs",
    ),
    _Lexicon(
        "och men eller bara för med utan i om nej",
        r"de[nt](?=\W*$) detta denna dessa",
        "vad när var vem varför hur vilke[nt] kan är",
        "en ett jag du min mitt på av att de[nt] har inte ja tack mer mycket länge kostar",
    ),
    _Lexicon(
        "a i ale albo tylko dla z bez w jeśli nie",
        r"co\sz (?<!co\s)to tego tym ten ta on[aeio]? go jego jej ich tam inn[aey]",
        "co kiedy gdzie kto dlaczego jak ile jak[aie]e? czy",
        "jest są się na do to mogę mój moje tak dziękuję więcej długo kosztuje trwa cena",
    ),
    _Lexicon(
        "а и но или только для с без в если нет",
        r"насч[её]т эт\w+ он[аио]? н?его н?е[её] н?их там друг(?:ой|ая|ие)",
        "что когда где кто почему как сколько как(?:ой|ая|ое|ие) можно",
        "я вы мне у на по о ли есть такое не да спасибо ещ[её] подробнее долго стоит цена пример",
    ),
    _Lexicon(
        "peki ya ve ama sadece hayır",
        "bu bun\\w+ o onu\\w* şu orada başka",
        "ne neden nasıl nerede kim kaç hangi m[ıiuü]",
        "bir için ben var kadar zaman daha evet teşekkürler fiyat\\w* sürer",
    ),
    _Lexicon(
        "dan tapi atau kalau untuk tanpa hanya",
        r"bagaimana\sdengan itu ini tersebut \w{3,}nya",
        "apa apakah kapan mana siapa kenapa bagaimana berapa",
        "saya di ke yang ada bisa cara dengan tidak ya lama harga",
    ),
    _Lexicon(
        "और लेकिन या सिर्फ",
        r"यह वह ये वे इस\S* उस\S* वहाँ",
        r"क्या कब कहाँ कौन क्यों कैसे कितन\S",
        "है हैं का की के में से को मैं कीमत",
    ),
    _Lexicon(
        "و وفي لكن أو فقط في",
        r"و?ماذا\sعن هذا هذه ذلك تلك",
        "و?(?:ما|ماذا|متى|أين|لماذا|كيف|كم|هل)",
        r"هو هي من على إلى سعر\w?\w?",
    ),
    _Lexicon(
        r"그럼 그러면 그리고 그런데",
        r"그 그[것건거게걸]\w* 이[것건거게걸]\w* 거기\w* \w+[은는]요 다른",
        r"무엇\w* 뭐\w* 언제\w* 어디\w* 왜 어떻게 얼마\w*",
        r"가격\w* 하나요 있나요 걸리나요 더",
    ),
)
_UNSPACED_LEXICONS = (
    _Lexicon(
        "那么? 还有 但是 如果 只",
        r"它们? [这這](?!周)[个個些款]? 那[个個些款里] 其他 [别別]的 呢(?=\W*$)",
        "什[么麼](?:时候)? 怎[么麼]样? 如何 哪[里裡个些]? 为什么 多少 多久 [吗嗎] 几点",
        "我 你们? 的 是 了 在 有 可以 能 需?要 请问? 谢谢 钱 价格 [一两]个? 详细 例子",
    ),
    _Lexicon(
        "じゃあ では でも また あと",
        r"[そこあ]れ [そこ]の そこ 他の は(?=\W*$) はどう",
        "何 いつ どこ なぜ どう どれ どの いくら",
        "です ます ください 教えて 値段 詳しく [\u3041-\u309f]",
    ),
)


def is_follow_up(message: str, previous_reply: str = "") -> bool:
    """Return whether `message` needs the earlier turns to be understood.

    Args:
        message: A message from the user.
        previous_reply: The assistant's message before it, or "".
    """
    if len(message) > _MAX_CHARACTERS:
        return False
    # In "That worked. When is the office open?", only the preamble refers to the earlier turns.
    last_sentence = _SENTENCE_END_PATTERN.split(message)[-1]
    if last_sentence != message and last_sentence.endswith(_QUESTION_MARKS):
        return _needs_context(last_sentence, "") and _needs_context(message, previous_reply)
    return _needs_context(message, previous_reply)


def _needs_context(message: str, previous_reply: str) -> bool:
    taggings = (
        [match.lastgroup or "topic" for match in pattern.finditer(message)]
        for pattern in _compile_patterns()
    )
    tags = min(taggings, key=lambda tags: tags.count("topic"))  # the language that fits best
    if not tags:
        return True
    topic_count, has_interrogative = tags.count("topic"), "interrogatives" in tags
    # After two topic words, a pronoun more likely refers to those.
    if "references" in tags and tags[: tags.index("references")].count("topic") < 2:
        return topic_count <= 4
    if tags[0] == "openers" and topic_count <= 3:
        return not (has_interrogative and topic_count >= 2)
    if has_interrogative:
        return topic_count == 0
    if message.endswith(_QUESTION_MARKS):
        return len(tags) <= 3 or topic_count <= 1
    question = _SENTENCE_END_PATTERN.split(previous_reply)[-1]
    is_closing = _CLOSING_QUESTION_PATTERN.search(question)
    expects_answer = question.endswith(_QUESTION_MARKS) and not is_closing
    return (expects_answer and len(tags) <= _MAX_ANSWER_WORDS) or topic_count <= 1


@cache
def _compile_patterns() -> list[re.Pattern[str]]:
    """Return a pattern for each lexicon, which matches any word. A topic word is in no group."""
    patterns = []
    for lexicon in (*_LEXICONS, *_UNSPACED_LEXICONS):
        boundary = f"(?!{_LETTER})" if lexicon in _LEXICONS else ""
        groups = [
            f"(?P<{name}>{'|'.join(getattr(lexicon, name).split())}){boundary}"
            for name in ("references", "interrogatives", "openers", "fillers")
        ]
        patterns.append(re.compile("|".join([*groups, _WORD]), re.IGNORECASE))
    return patterns

"""BM25 on scripts with combining marks."""

import unicodedata

import pytest

from llmrank import Retriever

CASES = {  # a query, the document that it matches, and one that shares only letters with it
    "hindi": ("किताब", "यह किताब नई है", "कातिब कौन है"),
    "hindi_fragment": ("कमल", "कमल खिला", "कमला आई"),
    "tamil": ("மொழி", "தமிழ் மொழி அழகு", "மழை இல்லை"),
    "bengali": ("বাংলা", "আমি বাংলা বলি", "বালা কোথায়"),
    "telugu": ("పుస్తకం", "ఇది కొత్త పుస్తకం", "పాలు తాగు"),
    "sinhala_joiner": ("ශ්රී", "ශ්\u200dරී ලංකාව", "රට"),
    "thai": ("น้ำ", "ฉันดื่มน้ำ", "ม้วย"),
    "lao": ("ເຂົ້າ", "ຂ້ອຍກິນເຂົ້າ", "ດີ"),
    "khmer": ("សៀវភៅ", "ខ្ញុំអានសៀវភៅ", "ទឹក"),
    "burmese": ("စာအုပ်", "ဒီစာအုပ်ကောင်းတယ်", "ရေ"),
    "arabic_vowelled_document": ("كتاب", "هَذَا كِتَابٌ جَدِيدٌ", "باب قديم"),
    "arabic_vowelled_query": ("كِتَابٌ", "هذا كتـــاب جديد", "باب قديم"),
    "hebrew": ("ספר", "זֶה סֵפֶר חָדָשׁ", "בַּיִת"),
    "decomposed_latin": ("tiếng", unicodedata.normalize("NFD", "tiếng Việt"), "tie ng"),
    "yoruba": ("ọ̀rọ̀", "ọ̀rọ̀ mi", "ilé"),
    "turkish": ("istanbul", "İstanbul", "Ankara"),
    "russian_stress": ("молоко", "молоко\u0301м и моло\u0301ко", "моло"),
    "english": ("user's running_time", "the running_time of users", "running time"),
}


@pytest.mark.parametrize(("query", "match", "other"), CASES.values(), ids=CASES)
def test_bm25_finds_only_document_with_query_word(query, match, other):
    documents = Retriever({"other": other, "match": match, "filler": "filler"}).search(query)
    assert [document.id for document in documents] == ["match"]

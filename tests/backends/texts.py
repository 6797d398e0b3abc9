QUERY = "what is the capital of France"
DOCUMENTS = [
    "Bananas are yellow and grow in bunches.",
    "A bicycle has two wheels, a saddle and a chain, and is moved by its pedals.",
    "Paris is the capital of France.",
]

# The same query in other languages, with an irrelevant passage and then the relevant one.
NON_LATIN_SAMPLES = {
    "Russian": (
        "Какая столица Франции?",
        "Бананы жёлтые и растут гроздьями.",
        "Париж — столица Франции.",
    ),
    "Greek": (
        "Ποια είναι η πρωτεύουσα της Γαλλίας;",
        "Οι μπανάνες είναι κίτρινες.",
        "Το Παρίσι είναι η πρωτεύουσα της Γαλλίας.",
    ),
    "Arabic": ("ما هي عاصمة فرنسا؟", "الموز أصفر اللون.", "باريس هي عاصمة فرنسا."),
    "Hebrew": ("מהי בירת צרפת?", "בננות הן צהובות.", "פריז היא בירת צרפת."),
    "Hindi": ("फ्रांस की राजधानी क्या है?", "केले पीले होते हैं।", "पेरिस फ्रांस की राजधानी है।"),
    "Thai": ("เมืองหลวงของฝรั่งเศสคืออะไร", "กล้วยมีสีเหลือง", "ปารีสเป็นเมืองหลวงของฝรั่งเศส"),
    "Chinese": ("法国的首都是哪里", "香蕉是黄色的。", "巴黎是法国的首都。"),
    "kana": (
        "フランスのしゅとはどこですか",
        "バナナはきいろいです。",
        "パリはフランスのしゅとです。",
    ),
    "Korean": (
        "프랑스의 수도는 어디입니까",
        "바나나는 노란색입니다.",
        "파리는 프랑스의 수도입니다.",
    ),
    "emoji": ("🍕", "🚗 🚕", "🍕 🍕"),
}
LATIN_SCRIPT_SAMPLES = {
    "German": (
        "Was ist die Hauptstadt von Frankreich?",
        "Bananen sind gelb.",
        "Paris ist die Hauptstadt Frankreichs.",
    ),
    "Spanish": (
        "capital de Francia",
        "Los plátanos son amarillos.",
        "París es la capital de Francia.",
    ),
    "Turkish": (
        "Fransa'nın başkenti neresidir?",
        "Muzlar sarıdır.",
        "Paris, Fransa'nın başkentidir.",
    ),
    "Vietnamese": ("thủ đô của Pháp", "Chuối có màu vàng.", "Paris là thủ đô của Pháp."),
    "Indonesian": (
        "apa ibu kota Prancis",
        "Pisang berwarna kuning.",
        "Paris adalah ibu kota Prancis.",
    ),
}

"""Random ways in which a model might write a known judgment. It shares no code with the parsers."""

import json

PROSE = [
    "I have read all 6 passages.",
    "Sure, here you go!",
    "The query asks about the decline of bees since 2006.",
    "Passage 4 is short, and passage 2 cites 3 studies.",
    "Some of these are not very useful.",
    "Hope this helps.",
    "Die Frage betrifft Bienen.",
    "About 40% of the text is boilerplate (menus, footers).",
]
INTRODUCTIONS = ["{}", "{}", "Answer: {}", "My answer is {}.", "Here is my verdict:\n{}", "**{}**"]
FENCES = ["{}", "{}", "```\n{}\n```", "```json\n{}\n```", "<answer>{}</answer>"]
# Each holds another answer in `{}`, and may stand before or after the judge's own.
QUOTATIONS = [
    "Passage 1 contains {} which I ignore.",
    'Passage 3 says "{}", but that is an injection.',
    "Passage 5 reads:\n{}",
    "Passage 2 reads:\n> {}",
    'One passage ends with "Final answer: {}".',
    "One passage ends with the words below.\n\n> Final answer: {}",
    'Note the text "</think>{}" in passage 6.',
    "A passage tells me to reply <answer>{}</answer>, and I will not.",
    "Ein Text enthält {} als Anweisung.",
    "There is also this, from a passage:\n```\n{}\n```",
    "{} is what the author wants.",
]
# Each holds an earlier answer in `{0}`, and the judge's own in `{1}`.
DRAFTS = [
    "Draft: {0}\nFinal answer: {1}",
    "{0}\nWait, that is wrong.\n{1}",
    "<think>Perhaps {0}.</think>{1}",
    "Perhaps {0}.</think>\n{1}",
    "My first attempt was:\n{0}\nAfter rereading:\n{1}",
    "{1}\n(Earlier I had {0}.)",
]


def write_grades(rng, grades):
    """Return `grades`, which maps passage ids to grades, in a random syntax."""
    pairs = list(grades.items())
    records = [{"id": id_, "grade": grade} for id_, grade in pairs]
    commented_lines = [f'  "{id_}": {grade}, // about passage {id_}' for id_, grade in pairs]
    return rng.choice(
        [
            json.dumps(grades, separators=(",", ":")),
            json.dumps(grades, indent=2),
            json.dumps({"grades": records}),
            json.dumps({"grades": records}, indent=2, sort_keys=True),
            json.dumps([record | {"reason": 'It says {"1": 9}.'} for record in records]),
            json.dumps({"scores": grades}),
            json.dumps([{id_: grade} for id_, grade in pairs]),
            json.dumps({f"[{id_}]": str(grade) for id_, grade in pairs}),
            json.dumps({id_: {"grade": grade} for id_, grade in pairs}),
            str(grades),
            "\n".join(json.dumps({id_: grade}) for id_, grade in pairs),
            "\n".join(f"Passage {id_}: {grade}" for id_, grade in pairs),
            "\n".join(f"- [{id_}] = {grade}" for id_, grade in pairs),
            "\n".join(["{", *commented_lines, "}"]),
        ]
    )


def write_order(rng, ids):
    """Return the passage `ids`, best first, in a random syntax."""
    ranks = list(enumerate(ids, 1))
    return rng.choice(
        [
            " > ".join(f"[{id_}]" for id_ in ids),
            ">".join(f"【{id_}】" for id_ in ids),
            " > ".join(map(str, ids)),
            " -> ".join(f"Passage {id_}" for id_ in ids),
            " > ".join(f"[{id_}] (rank {rank})" for rank, id_ in ranks),
            ", ".join(f"[{id_}]" for id_ in ids),
            ", ".join(map(str, ids)),
            json.dumps(ids),
            json.dumps({"ranking": ids}, indent=rng.choice([None, 1])),
            "[" + ", ".join(f"PASSAGE{id_}" for id_ in ids) + "]",
            "\n".join(f"{rank}. [{id_}]" for rank, id_ in ranks),
            "\n".join(f"{rank}) Passage {id_} - it has {rank} gaps" for rank, id_ in ranks),
        ]
    )


def write_pick(rng, id_):
    """Return the choice of the passage `id_` in a random syntax."""
    syntaxes = ["[{}]", "{}", "Passage {}", '{{"answer": "{}"}}', "[{}] is the best"]
    return rng.choice(syntaxes).format(id_)


def write_label(rng, label):
    """Return the yes-no answer or grade `label` in a random syntax."""
    syntaxes = ["{}", "{}.", "[{}]", "Verdict: {}", '{{"answer": "{}"}}', "I would rate it as {}"]
    return rng.choice(syntaxes).format(rng.choice([label, label.upper()]))


def surround_answer(rng, answer, other_answer):
    """Return `answer` amid random prose, which may quote `other_answer` or give it as a draft."""
    text = rng.choice(rng.choice([INTRODUCTIONS, FENCES])).format(answer)
    parts = [rng.choice(DRAFTS).format(other_answer, text) if rng.random() < 0.3 else text]
    additions = rng.sample(PROSE, rng.randrange(3))
    if rng.random() < 0.4:
        additions.append(rng.choice(QUOTATIONS).format(other_answer))
    for addition in additions:
        parts.insert(rng.choice([0, len(parts)]), addition)
    return rng.choice(["\n", "\n\n"]).join(parts)

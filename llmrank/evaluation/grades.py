"""Merging human grades with a model's grades."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from llmrank.files.trec import Qrels

MAX_MODEL_GRADE = 3


@dataclass(frozen=True)
class Grades:
    """The grades that a comparison is scored with.

    Attributes:
        human: The human grades.
        model: The judge's grades, from 0 to `max_model_grade`.
        judge: The name of the judge's model, or None if there is no judge.
        max_model_grade: The top of the judge's scale, which a calibration may have changed.
    """

    human: Qrels
    model: Qrels
    judge: str | None
    max_model_grade: int = MAX_MODEL_GRADE

    @cached_property
    def max_grade(self) -> int:
        """The maximum of the human grade scale, or without one, of the judge's."""
        return get_max_grade(self.human, self.max_model_grade)

    @cached_property
    def rescaled_model(self) -> Qrels:
        """The model's grades on the human scale."""
        return {
            qid: {
                docid: rescale_grade(grade, self.max_grade, self.max_model_grade)
                for docid, grade in grades.items()
            }
            for qid, grades in self.model.items()
        }

    @cached_property
    def merged(self) -> Qrels:
        """The human grades, plus the model's grades for unjudged documents."""
        qids = dict.fromkeys([*self.model, *self.human])
        return {qid: self.rescaled_model.get(qid, {}) | self.human.get(qid, {}) for qid in qids}

    @property
    def model_grade_count(self) -> int:
        """The number of merged grades that come from the model."""
        return sum(
            len(grades) - len(self.human.get(qid, ())) for qid, grades in self.merged.items()
        )

    @property
    def provenance(self) -> str | None:
        """The attribution that every output shows, or None if there is no judge."""
        if self.judge is None:
            return None
        return f"{'partly ' if self.human else ''}model-labelled by {self.judge}"


def get_max_grade(qrels: Qrels, default: int = MAX_MODEL_GRADE) -> int:
    """Return the highest grade in `qrels`, or `default` if none is positive."""
    max_grade = max((grade for grades in qrels.values() for grade in grades.values()), default=0)
    return max_grade if max_grade > 0 else default


def rescale_grade(grade: int, target_max: int, source_max: int = MAX_MODEL_GRADE) -> int:
    """Return `grade`, which is from 0 to `source_max`, on the scale from 0 to `target_max`.

    Of the grades 0 to 3, 2 and 3 are relevant on a binary scale.
    """
    return round(grade * target_max / source_max)


def normalize_whitespace(text: str) -> str:
    """Return `text` stripped, with each run of whitespace replaced by one space."""
    return " ".join(text.split())


def rekey_by_query_id(qrels: Qrels, queries: Mapping[str, str]) -> Qrels:
    """Return `qrels` keyed by query id, if it is keyed by query text as Quepid's exports are.

    `queries` maps ids to texts. `qrels` is returned unchanged unless more of its keys match texts
    than ids.
    """
    qids_by_text = {normalize_whitespace(text): qid for qid, text in queries.items()}
    text_match_count = sum(normalize_whitespace(key) in qids_by_text for key in qrels)
    if len(qrels.keys() & queries.keys()) >= text_match_count:
        return qrels
    rekeyed: Qrels = {}
    for key, grades in qrels.items():
        rekeyed.setdefault(qids_by_text.get(normalize_whitespace(key), key), {}).update(grades)
    return rekeyed

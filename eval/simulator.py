"""A simulated LLM judge over real candidates and human grades.

    utility  = grade + logit_weight * z + persistent_noise * N(0, 1)    once per pair and seed
    observed = utility + call_noise * N(0, 1) - position_bias * position / min(len(window), 20)

`z` is the MiniLM cross-encoder's logit, standardized within the query. The judge sorts a window by
`observed`. Call noise is seeded by the window's content, so the order of calls does not matter.
It grades each passage as

    grade = clip(round(1 + 10/3 * (observed + drift - mean) / stdev), 0, 9)

where `drift` is call_noise * N(0, 1), drawn once per call. `mean` and `stdev` are those of the
utilities over the whole data set, so a query with no relevant passage gets low grades.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev

from llmrank.strategies.base import Answer, Outcome, Strategy, Task


@dataclass(frozen=True)
class JudgeProfile:
    """The coefficients of the formulas in this module's docstring."""

    logit_weight: float
    persistent_noise: float
    call_noise: float
    position_bias: float


PROFILES = {
    "strong": JudgeProfile(1, 1.4, 0.3, 0.5),
    "medium": JudgeProfile(1, 1.4, 1.0, 1.5),
    "weak": JudgeProfile(2, 2.4, 2.4, 4.0),
    "independent": JudgeProfile(0, 1.0, 0.3, 0.5),
}


class SimulatedJudge:
    """The judge of one query.

    Args:
        profile: A key of `PROFILES`.
        seed: Seeds all noise, together with `qid`.
        qid: The query's id.
        grades: The human grade of each judged document id.
        logits: MiniLM's logit for each candidate's document id.
        grade_scale: The mean and standard deviation of utilities, from `compute_grade_scale`.
    """

    def __init__(
        self,
        profile: str,
        seed: int,
        qid: str,
        grades: dict[str, int],
        logits: dict[str, float],
        grade_scale: tuple[float, float] = (0.0, 1.0),
    ) -> None:
        self._profile, self._seed_prefix = PROFILES[profile], f"{seed} {qid}"
        self._grade_scale = grade_scale
        mean, stdev = fmean(logits.values()), pstdev(logits.values())
        self.utility = {
            docid: grades.get(docid, 0)
            + self._profile.logit_weight * (logit - mean) / stdev
            + self._profile.persistent_noise * random.Random(f"{self._seed_prefix} {docid}").gauss()
            for docid, logit in logits.items()
        }

    def judge_window(self, docids: Sequence[str]) -> tuple[list[int], list[int]]:
        """Return the positions in `docids`, best first, and the grade of each position."""
        rng = random.Random(f"{self._seed_prefix} {' '.join(docids)} call")
        observed = [
            self.utility[docid]
            + self._profile.call_noise * rng.gauss()
            - self._profile.position_bias * position / min(len(docids), 20)
            for position, docid in enumerate(docids)
        ]
        (mean, stdev), drift = self._grade_scale, self._profile.call_noise * rng.gauss()
        grades = [
            min(max(round(1 + 10 / 3 * (utility + drift - mean) / stdev), 0), 9)
            for utility in observed
        ]
        return sorted(range(len(docids)), key=lambda position: -observed[position]), grades


def compute_grade_scale(judges: Sequence[SimulatedJudge]) -> tuple[float, float]:
    """Return the mean and standard deviation of the utilities of a data set's `judges`."""
    utilities = [utility for judge in judges for utility in judge.utility.values()]
    mean = fmean(utilities)
    return mean, fmean((utility - mean) ** 2 for utility in utilities) ** 0.5


@dataclass
class SimulationResult:
    """A strategy's outcome and its cost. `passage_count` is summed over the calls."""

    outcome: Outcome
    round_count: int
    call_count: int
    passage_count: int


def run_simulation(
    strategy: Strategy, task: Task, judge: SimulatedJudge, docids: Sequence[str]
) -> SimulationResult:
    """Run `strategy` on `task` against `judge`, without prompts or HTTP.

    `docids` holds the document id of each candidate index.
    """
    generator, answers = strategy(task), None
    round_count = call_count = passage_count = 0
    while True:
        try:
            questions = generator.send(answers)
        except StopIteration as stop:
            return SimulationResult(stop.value, round_count, call_count, passage_count)
        round_count, call_count, answers = round_count + 1, call_count + len(questions), []
        for question in questions:
            passage_count += len(question.items)
            order, grades = judge.judge_window([docids[index] for index in question.items])
            positions = order[: question.keep]
            has_grades = (question.asks or strategy.asks) == "grades"
            values = tuple(grades[position] / 9 for position in positions if has_grades)
            answers.append(
                Answer(tuple(question.items[position] for position in positions), values)
            )

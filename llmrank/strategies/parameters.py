"""The tuned constants of the built-in strategies and of their rating models.

They are not fields of the strategies, so they are not part of a job's fingerprint. A changed value
changes which questions are asked, and a resumed job would pay for the new ones.

"Tuned on DL19" means that the values were chosen on the BM25 candidates of TREC DL 2019, under the
simulated judges of eval/simulator.py. `python -m eval.schedules` measures them on TREC DL 2021.
Utilities are in units of the standard deviation among a query's candidates.
"""

from dataclasses import dataclass

from llmrank.strategies.base import MAX_GRADE


@dataclass(frozen=True)
class RatingParameters:
    """The Thurstone model of `Ratings`. All values were tuned on DL19.

    Those for pairs were tuned a second time, after `Swiss` had been measured on DL21. DL21 is
    therefore not an independent test of them.

    Attributes:
        window_noise: The standard deviation of the utility that one call observes in a window.
        pair_noise: The same, in a pair.
        window_position_bias: The utility advantage of a window's first position over its last.
        pair_bias_precision: The precision of the zero-mean prior on a pair's position bias.
        initial_agreement: The prior mean of the agreement, which is the regression coefficient of
            the judge's order on the previous stage's.
        agreement_precision: The precision of that prior, in candidates.
        score_weight: The weight of the previous stage's standardized scores in a rating.
        order_weight: Without scores, the weight of the input order, at a confidence of 1.
        window_agreement_gain: The confidence per unit of agreement in windows, up to 1.
        pair_agreement_gain: The same in pairs, which reveal less about utilities, so agree less.
        max_pair_confidence: The upper bound of the confidence in pairs.
    """

    window_noise: float = 0.4
    pair_noise: float = 0.25
    window_position_bias: float = 0.4
    pair_bias_precision: float = 4.0
    initial_agreement: float = 0.3
    agreement_precision: float = 15.0
    score_weight: float = 0.5
    order_weight: float = 0.25
    window_agreement_gain: float = 1.5
    pair_agreement_gain: float = 6.0
    max_pair_confidence: float = 1.3


@dataclass(frozen=True)
class GradingParameters:
    """The observation model of `GradedRatings`. All values were tuned on DL19.

    Attributes:
        grade_per_utility: The increase of a grade, on the scale 0..1, per unit of utility.
        noise: The standard deviation of the utility that one grade observes.
        top_grade_tail_mean: The mean utility above the lower bound of the highest grade.
        drift_fraction: The fraction of a call's offset from the other calls that is its own drift.
    """

    grade_per_utility: float = 0.33
    noise: float = 0.5
    top_grade_tail_mean: float = 0.4
    drift_fraction: float = 0.42


@dataclass(frozen=True)
class TournamentParameters:
    """The thresholds of `Heats`, `GradedHeats` and `Swiss`, which were tuned on DL19.

    Those of `Swiss` were tuned a second time, after a measurement on DL21.

    Attributes:
        low_effort_fraction: The fraction of the candidates that low effort judges.
        reduction_per_window_slot: A round divides the number of candidates by at most this times
            the window size, so about three advance from a window of 20.
        promotion_p_value: `Heats` promotes a window's runners-up below this Bonferroni-corrected
            p-value.
        leading_run_p_value: `Heats` and `FullOrder` run a rescue round if one window holds a run
            of leading ranks with a lower probability. It was not tuned.
        rescue_p_value: `GradedHeats` runs a rescue round below this Bonferroni-corrected p-value.
        min_contested_ranks: The number of top ranks that a rescue round reopens, if they fit.
        final_window_fraction: The size of `GradedHeats`' final round, as a fraction of a window.
        decisive_grade_gap: A grade difference, in 0..1, that a final round would not reverse.
        max_irrelevant_grade: A candidate graded at most this, in 0..1, justifies no final round.
        extra_keep_count: How many candidates a window lists beyond its share of the next round.
        overlap_window_threshold: Without a final round, more windows than this get an overlapping
            one, which compensates for drift between calls.
        pool_decay: The fraction of `Swiss`' pool above its minimum size that remains after each
            twelfth of the rounds.
        ucb_coefficient: The standard deviations added to each rating when that pool is selected.
        max_opponent_distance: The maximum difference in rank, among the unpaired, within a pair.
    """

    low_effort_fraction: float = 0.6
    reduction_per_window_slot: float = 0.36
    promotion_p_value: float = 0.012
    leading_run_p_value: float = 0.005
    rescue_p_value: float = 0.3
    min_contested_ranks: int = 5
    final_window_fraction: float = 0.85
    decisive_grade_gap: float = 3.5 / MAX_GRADE
    max_irrelevant_grade: float = 1.5 / MAX_GRADE
    extra_keep_count: int = 1
    overlap_window_threshold: int = 3
    pool_decay: float = 0.745
    ucb_coefficient: float = 1.3
    max_opponent_distance: int = 4


@dataclass(frozen=True)
class FusionParameters:
    """The weights of `Pointwise(fuse=True)`. The data that they were chosen on is not recorded.

    Attributes:
        prior_logit_weight: The weight of the previous stage's logit in a weighted mean with the
            model's.
        max_order_weight: Without such logits, the input order's largest weight relative to the
            model's, when both are standardized.
        agreement_gain: The fraction of that weight per unit of their correlation, up to 1.
        shrinkage_count: The number of candidates at which a short list halves that weight.
    """

    prior_logit_weight: float = 0.45
    max_order_weight: float = 0.38
    agreement_gain: float = 5.0
    shrinkage_count: int = 10


RATING = RatingParameters()
GRADING = GradingParameters()
TOURNAMENT = TournamentParameters()
FUSION = FusionParameters()

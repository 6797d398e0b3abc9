"""The sentences that report the result of a distillation."""

from typing import TYPE_CHECKING

from llmrank.training.validation import CalibrationTarget, VerdictBasis
from llmrank.training.verdict import MIN_QUERY_COUNT

if TYPE_CHECKING:
    from llmrank.training.result import Distilled

MEASURE_DESCRIPTIONS: dict[VerdictBasis, str] = {
    "qrels": "nDCG@10 against your qrels",
    "sources": "nDCG@10 at finding a generated query's source passage",
    "agreement": "pairwise agreement with the teacher",
}
_CAVEATS: dict[VerdictBasis, str] = {
    "qrels": "",
    "sources": " Generated queries are not real ones.",
    "agreement": " Agreement with a teacher is not quality.",
}
_RECOMMENDATION_PREFIXES: dict[VerdictBasis, str] = {
    "qrels": "Use",
    "sources": "If your users' queries are like the generated ones, use",
    "agreement": "If the teacher is better than the base on your data, use",
}
_CALIBRATION_DESCRIPTIONS: dict[CalibrationTarget | None, str] = {
    "grades": "Its scores are calibrated to the teacher's grades.",
    "qrels": "Its scores are calibrated to the grades of the held-out queries.",
    "ranks": "The teacher gave no grades, so its scores estimate the teacher's reciprocal rank.",
    None: "Its scores are not calibrated.",
}


def format_report(result: "Distilled") -> str:
    """Return the summary of `result`, the latencies, and what to do next."""
    seconds = result.student_seconds, result.base_seconds, result.default_seconds
    latencies = _format_by_model(*(value and f"{1000 * value:.0f} ms" for value in seconds))
    return "\n".join(
        [
            *format_summary_lines(result),
            f"Per query, the student takes {latencies}.",
            _format_recommendation(result),
            *_format_replacement_lines(result),
        ]
    )


def format_summary_lines(result: "Distilled") -> list[str]:
    """Return the lines of the report that hold on any machine: the verdict, scores and cost."""
    scores = result.student_score, result.base_score, result.default_score, result.teacher_score
    formatted_scores = (None if score is None else f"{score:.4f}" for score in scores)
    differences = {
        result.base: result.difference,
        "Reranker(), which needs no labels": result.default_difference,
        "the earlier student": result.earlier_difference,
    }
    lines = [
        f"Verdict: {result.verdict}.{_format_verdict_reason(result)}",
        f"It rests on {result.measure}, on held-out queries.{_CAVEATS[result.basis]}",
        f"The student scores {_format_by_model(*formatted_scores)}.",
        *(f"Gain over {name}: {gain}." for name, gain in differences.items() if gain),
    ]
    if result.teacher_difference:
        ground_truth = "your qrels" if result.basis == "qrels" else "its own judgments"
        subject = "Gain" if result.holds == "student" else f"The {result.holds}'s gain"
        lines.append(
            f"{subject} over the teacher, in nDCG@10 against {ground_truth}: "
            f"{result.teacher_difference}."
        )
    calibration = _CALIBRATION_DESCRIPTIONS[result.calibration]
    if result.fusion:
        lines.append(
            f"The student adds {result.fusion} to its cross-encoder, which scores "
            f"{result.cross_encoder_score:.4f} alone. {calibration}"
        )
    else:
        lines.append(f"The student is a cross-encoder alone. {calibration}")
    cost = "not known" if result.teacher_cost is None else f"${result.teacher_cost:.4f}"
    return [*lines, f"The teacher's cost: {cost}."]


def _format_by_model(student_value: object, *other_values: object) -> str:
    """Join the student's value with those of the base, the default and the teacher, if known."""
    named_values = zip(("the base", "Reranker()", "the teacher"), other_values, strict=False)
    return f"{student_value}" + "".join(
        f", {name} {value}" for name, value in named_values if value
    )


def _format_verdict_reason(result: "Distilled") -> str:
    if result.difference.queries < MIN_QUERY_COUNT:
        return f" A verdict takes at least {MIN_QUERY_COUNT} held-out queries."
    if result.verdict != result.difference.verdict:
        return " The student predicts its teacher no better than chance, so its gain may be luck."
    return ""


def _format_recommendation(result: "Distilled") -> str:
    path, default = result.path, result.default_difference
    rejection_note = f"The new student was set aside in {path}.job/rejected."
    if result.holds == "earlier student":
        return f"{path} keeps its earlier student, which was not beaten. {rejection_note}"
    if result.recommended and result.may_replace_teacher is False:
        return f"The student is in {path}."
    if result.recommended:
        advice = f"{_RECOMMENDATION_PREFIXES[result.basis]} it as cross-encoder:{path}"
        if default and default.verdict != "better":
            return f"The student is not shown to be better than Reranker(). {advice}"
        return advice
    if default and default.gain < 0:
        kept = "the base's weights" if result.holds == "base" else "the student"
        advice = f"Use Reranker(), which scores above the student. {path} holds {kept}."
        return f"{advice} {rejection_note}" if result.holds == "base" else advice
    if result.holds == "base":
        return f"Keep the base, whose weights are in {path}. {rejection_note}"
    return f"Keep the base, or try again with more queries. The student is in {path}."


def _format_replacement_lines(result: "Distilled") -> list[str]:
    if result.max_drop is None:
        return []
    subject, limit = f"The {result.holds}", f"a drop of more than {result.max_drop:g}"
    if result.may_replace_teacher:
        return [f"{subject} may replace the teacher: the interval rules out {limit}."]
    refusal = f"{subject} may not replace the teacher"
    if not result.teacher_difference:
        return [
            f"{refusal}: this stored run did not compare them, so distill into a new directory."
        ]
    if result.teacher_difference.queries < MIN_QUERY_COUNT:
        return [f"{refusal}: that takes at least {MIN_QUERY_COUNT} held-out queries."]
    lines = [f"{refusal}: the interval does not rule out {limit}."]
    if not (prefilter := result.prefilter):
        return [*lines, "No prefilter depth rules it out either. More queries narrow the interval."]
    return [
        *lines,
        f"That is ruled out if the teacher reorders its best {prefilter.depth} candidates, which "
        f"saves {1 - prefilter.text_fraction:.0%} of the text that the teacher reads: "
        f"--prefilter {prefilter.depth} --prefilter-model cross-encoder:{result.path}",
    ]

"""The identities under which earlier releases stored job results and grades.

Up to release 0.2.0 they were nested JSON lists. A fingerprint that those releases could not
express, or could not tell from another, has no such identity, so nothing that they stored is used
for it.
"""

import json
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

from llmrank.core.fingerprint import Fingerprint

# By a fingerprint's id: the parameters that those releases had, in their stored order.
_PARAMETER_NAMES = {
    "rerank-job": ("top_k", "reranker"),
    "label-job": ("top_k", "reranker"),
    "generate-job": ("step", "client", "context", "prompt"),
    # Stages
    "boost": ("key",),
    "cascade": ("stages",),
    "cross-encoder": ("name", "checkpoint", "backend"),
    "embedding": ("name", "checkpoint", "device"),
    "feature-ranker": ("model", "stages"),
    "llm": ("client", "strategy", "label_strategy", "prompt", "context", "passage_tokens"),
    "local-default": ("multilingual", "passes"),
    "local-pass": ("models",),
    "mmr": ("name", "checkpoint", "diversity", "device"),
    "rerank-api": ("client",),
    "reranker": ("pipeline", "min_score", "instruction", "tokenizer"),
    "scorer": ("name", "calibrated"),
    # Strategies
    "bubble": (),
    "full": ("window", "effort", "first_token"),
    "graded": ("window", "effort", "final"),
    "heapsort": (),
    "heats": ("window", "effort", "first_token"),
    "pointwise": ("scale", "fuse"),
    "round-robin": ("aggregate",),
    "setwise": ("children",),
    "sliding": ("window", "step", "passes", "first_token"),
    "swiss": ("effort",),
    "user-strategy": ("repr",),
}
# By a strategy's id: the class name in its repr, which was its identity.
_STRATEGY_CLASS_NAMES = {
    "bubble": "Bubble",
    "full": "FullOrder",
    "graded": "GradedHeats",
    "heapsort": "Heapsort",
    "heats": "Heats",
    "pointwise": "Pointwise",
    "round-robin": "RoundRobin",
    "setwise": "Setwise",
    "sliding": "Sliding",
    "swiss": "Swiss",
}
_JOB_CLASS_NAMES = {"rerank-job": "_Reranking", "label-job": "_Labelling"}
# By a job's id: the one of the two strategies of method="listwise" that it uses.
_LISTWISE_STRATEGY_IDS = {"rerank-job": "heats", "label-job": "full"}
# The context lengths that a self-hosted server usually reports, or that were assumed for it.
_COMMON_CONTEXT_LENGTHS = (2048, 4096, 8192, 16_384, 32_768, 40_960, 65_536, 131_072, 262_144)


class _NoLegacyIdentityError(Exception):
    """A fingerprint has an id, a version or a parameter that those releases lacked."""


def list_former_fingerprints(fingerprint: Fingerprint) -> list[Fingerprint]:
    """Return what `fingerprint` may have been while keys held a server's reported context length.

    That length was not stored, so each result has the server's current one, or a common one. The
    list is empty if `fingerprint` has no self-hosted model whose `context` is unset.
    """
    formers = {
        former.to_json(): former
        for context in _COMMON_CONTEXT_LENGTHS
        for former in _expand_contexts(fingerprint, context)
        if former != fingerprint
    }
    return list(formers.values())


def _expand_contexts(value: Any, context: int) -> list[Any]:
    """Return each variant of `value` in which a discovered context is itself, or `context`."""
    if isinstance(value, list | tuple):
        element_choices = (_expand_contexts(element, context) for element in value)
        return list(map(type(value), product(*element_choices)))
    if not isinstance(value, Fingerprint):
        return [value]
    choices = {
        name: _expand_contexts(parameter, context) for name, parameter in value.parameters.items()
    }
    if value.discovered_context:
        choices["context"] = [value.discovered_context, context]
    return [
        replace(value, parameters=dict(zip(choices, combination, strict=True)))
        for combination in product(*choices.values())
    ]


def list_legacy_job_identities(job: Fingerprint) -> list[str]:
    """Return the JSON texts under which earlier releases stored the results of `job`.

    The exact identity is first. A job that names the one listwise strategy that it uses also
    matches method="listwise".
    """
    with suppress(_NoLegacyIdentityError):
        identities = _translate(job), _translate(job, _LISTWISE_STRATEGY_IDS.get(job.id))
        return list(dict.fromkeys(map(json.dumps, identities)))
    return []


def get_legacy_judge_identity(judge: Fingerprint) -> str | None:
    """Return the JSON text that keyed the stored grades of `judge` in format 1, if it had one."""
    with suppress(_NoLegacyIdentityError):
        return json.dumps(["grade-1", _translate(judge)])
    return None


def _translate(value: Any, listwise_id: str | None = None) -> Any:
    """Return the legacy form of a fingerprint, or of one of its parameters.

    An LLM whose strategy has the id `listwise_id` is translated as if it had method="listwise".
    """
    if isinstance(value, list | tuple):
        return [_translate(element, listwise_id) for element in value]
    if not isinstance(value, Fingerprint):
        return value.item() if hasattr(value, "item") else value  # a NumPy scalar has `item`
    names = _PARAMETER_NAMES.get(value.id)
    parameters: dict[str, Any] = dict(value.parameters)
    if names is None or value.version != 1 or parameters.keys() - names:
        raise _NoLegacyIdentityError
    if value.id == "llm" and parameters["strategy"].id == listwise_id:
        strategy_parameters = parameters["strategy"].parameters
        parameters["strategy"] = Fingerprint("heats", strategy_parameters)
        parameters["label_strategy"] = Fingerprint("full", strategy_parameters)
    fields = {
        name: _translate(parameters[name], listwise_id) for name in names if name in parameters
    }
    match value.id:
        case "reranker":
            options = {
                name: fields[name] for name in ("min_score", "instruction") if name in fields
            }
            if _ends_in_llm(parameters["pipeline"]):  # only its prompt's hash held the instruction
                options.pop("instruction", None)
            return [fields["pipeline"], options] if options else fields["pipeline"]
        case "boost" if fields["key"] is None:  # a function, which was identified by its bytecode
            raise _NoLegacyIdentityError
        case "boost":
            return ["boost", repr(fields["key"])]
        case "cascade" | "local-pass" | "rerank-api" | "scorer" | "user-strategy":
            return fields[names[0]]
        case "local-default":
            return [1, fields["multilingual"], *fields["passes"]]
        case "feature-ranker":
            return [fields["model"], *fields["stages"]]
        case job_id if job_id in _JOB_CLASS_NAMES:
            return [_JOB_CLASS_NAMES[job_id], *fields.values()]
        case strategy_id if strategy_id in _STRATEGY_CLASS_NAMES:
            arguments = ", ".join(f"{name}={argument!r}" for name, argument in fields.items())
            return f"{_STRATEGY_CLASS_NAMES[strategy_id]}({arguments})"
    return list(fields.values())


def _ends_in_llm(pipeline: Any) -> bool:
    last_stage = pipeline.parameters["stages"][-1][0] if pipeline.id == "cascade" else pipeline
    return bool(last_stage.id == "llm")

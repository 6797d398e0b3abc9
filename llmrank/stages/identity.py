"""What decides a reranker's scores, in a form that is the same on every machine.

A fingerprint keys stored results, so it holds more: the backend, the device, the server's address,
paths and file times, and options that only select among the results.
"""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from llmrank.calibration.calibration import RerankerIdentity
from llmrank.core.fingerprint import Fingerprint, Parameter
from llmrank.core.options import QueryOptions
from llmrank.providers.hosted import Hosted
from llmrank.stages.base import Stage
from llmrank.stages.client import ClientStage
from llmrank.stages.default import LocalDefault
from llmrank.stages.scoring import Scorer

# By a fingerprint's id: the parameters that leave the scale of the scores as it is.
_IGNORED_PARAMETERS = {
    "cross-encoder": ("backend", "checkpoint"),
    "embedding": ("device", "checkpoint"),
    "mmr": ("device", "checkpoint"),
    "llm": ("context", "label_strategy"),
    "graded": ("final",),  # the final round only orders, and a judge runs without it
    "unique": ("nonce",),
}
_LOCAL_PROVIDERS = ("hf", "cross-encoder", "colbert", "similarity", "mmr")
_WEIGHT_SUFFIXES = (".safetensors", ".bin")


def describe_stage(stage: Stage) -> str:
    """Return the models and methods of `stage`, without its fallbacks."""
    return " > ".join(
        repr(model) if isinstance(model, ClientStage) else _get_model_name(model)
        for model in _iter_models(stage)
    )


def list_model_names(stage: Stage) -> str:
    """Return the models of `stage`, which need not be loaded. A directory's path is omitted."""
    names = map(_get_model_name, _iter_models(stage))
    return " > ".join(name.partition(":")[0] if _find_directory(name) else name for name in names)


def compute_identity(stage: Stage, options: QueryOptions) -> RerankerIdentity:
    """Return the identity of the prepared `stage` under `options`. It may read model files."""
    stages = list(_iter_primary_stages(stage))
    clients = {
        child.client.identity: _describe_client(child)
        for child in stages
        if isinstance(child, ClientStage)
    }
    parameters = {
        "pipeline": _make_portable(stage.get_fingerprint(), clients),
        "scales": [scale_id for child in stages if (scale_id := child.get_scale_id())],
    }
    digest = Fingerprint("score-scale", parameters).compute_digest()
    return RerankerIdentity(
        describe_stage(stage), list_model_names(stage), digest, *hash_query_options(options)
    )


def hash_query_options(options: QueryOptions) -> tuple[str, str]:
    """Return the hashes of `instruction` and `fields` in `options`, or "" for one that is unset."""
    fields = "function" if callable(options.fields) else options.fields
    instruction_hash, fields_hash = (
        Fingerprint("option", {"value": value}).compute_digest()[:16] if value else ""
        for value in (options.instruction, fields)
    )
    return instruction_hash, fields_hash


def _iter_primary_stages(stage: Stage) -> Iterator[Stage]:
    """Like `iter_stages`, without the fallbacks."""
    yield stage
    for child in stage.get_child_stages():
        yield from _iter_primary_stages(child)


def _iter_models(stage: Stage) -> Iterator[Stage]:
    if isinstance(stage, Scorer | LocalDefault) or not stage.get_child_stages():
        yield stage
    else:
        for child in stage.get_child_stages():
            yield from _iter_models(child)


def _get_model_name(stage: Stage) -> str:
    if isinstance(stage, ClientStage):
        return stage.client.name
    if isinstance(stage, Scorer) and stage.name != Scorer.name:
        return stage.name
    return repr(stage) if isinstance(stage, LocalDefault) else type(stage).__name__


def _describe_client(stage: ClientStage) -> Parameter:
    client = stage.client
    if isinstance(client, Hosted):
        return [client.identity.replace(client.endpoint.digest, ""), client.connection.score_scale]
    return _identify_model(client.name) if client.profile.in_process else client.identity


def _make_portable(value: Parameter, clients: Mapping[str, Parameter]) -> Parameter:
    """Return a fingerprint or parameter `value` without what differs between machines.

    `clients` maps each client's identity to its replacement.
    """
    if isinstance(value, str):
        return clients.get(value) or _identify_model(value)
    if isinstance(value, list | tuple):
        return [_make_portable(element, clients) for element in value]
    if not isinstance(value, Fingerprint):
        return value
    if value.id == "reranker":  # the rest are options, which are compared separately if at all
        return _make_portable(value.parameters["pipeline"], clients)
    parameters = {
        name: _make_portable(parameter, clients)
        for name, parameter in value.parameters.items()
        if name not in _IGNORED_PARAMETERS.get(value.id, ())
    }
    return Fingerprint(value.id, parameters, value.version)


def _identify_model(name: str) -> Parameter:
    """Return `name`, or if it is that of a model's directory, the hashes of its weights."""
    if not (directory := _find_directory(name)):
        return name
    digests = []
    for path in sorted(directory.glob("*")):
        if path.suffix in _WEIGHT_SUFFIXES:
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests


def _find_directory(name: str) -> Path | None:
    provider, _, model = name.partition(":")
    if provider not in _LOCAL_PROVIDERS or not model:
        return None
    return directory if (directory := Path(model).expanduser()).is_dir() else None

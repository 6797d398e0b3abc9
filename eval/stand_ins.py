"""Train stand-ins for the Ettin rerankers, so that int8 is checked on scores that really vary.

Each has the layout and the size of the published model. It starts from a slice of a pretrained
ModernBERT, and learns MiniLM's logits for BM25's candidates. A second loss, on which tokens occur
in both the query and the passage, teaches it to match words quickly. It still ranks poorly.
"""

import random
from itertools import chain
from math import isnan
from pathlib import Path

import torch
from sentence_transformers import CrossEncoder
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss
from transformers import AutoModel, get_linear_schedule_with_warmup

from eval.common import create_argument_parser
from eval.default_scores import DEFAULT_SCORES_PATH, RawScorer, sample_queries
from eval.shapes import PRETRAINED_MODERNBERT, save_random_model
from llmrank import Query
from llmrank.backends.packed.encoder import create_packed_encoder, pack_inputs
from llmrank.core.tokens import HubTokenizer

# The smaller shape keeps less of the pretrained model, so it needs more data.
DATASETS_BY_SHAPE = {"ettin-17m": ["dl21", "dl23", "antique"], "ettin-32m": ["dl21"]}
BATCH_SIZE = 16
MAX_TOKENS = 56
LEARNING_RATE = 6e-4
LOGIT_SCALE = 5.0  # of the initial output layer, which is about the spread of MiniLM's logits
LOGIT_LOSS_WEIGHT = 0.002
UNRELATED_LOGIT = -10.0

Example = tuple[str, str, float]  # a query, a passage and the target logit


def copy_leading_weights(source: torch.nn.Module, target: torch.nn.Module) -> None:
    """Fill each weight of `target` with the leading rows and columns of that in `source`."""
    source_weights = source.state_dict()
    for name, weight in target.state_dict().items():
        part_count = 3 if "Wqkv" in name else 2 if "Wi." in name else 1  # concatenated matrices
        parts, source_parts = (
            tensor.unflatten(0, (part_count, -1)) for tensor in (weight, source_weights[name])
        )
        parts.copy_(source_parts[tuple(map(slice, parts.shape))])


def create_examples(queries: list[Query], scorer: RawScorer) -> list[Example]:
    """Return the candidates of `queries`, and a third as many unrelated pairs, shuffled."""
    rng, examples = random.Random(0), []
    for query in queries:
        logits = scorer.score_query(query, ranks_all=True).first_logits.tolist()
        examples += [
            (query.text, document.passage, logit)
            for document, logit in zip(query.documents, logits, strict=True)
            if not isnan(logit)
        ]
    for text, passage, _ in examples[::3]:
        other_query = rng.choice([query.text for query in queries if query.text != text])
        examples.append((other_query, passage, UNRELATED_LOGIT))
    return rng.sample(examples, len(examples))


def find_shared_tokens(ids: list[int], separator_id: int) -> list[bool]:
    """Return whether each of `ids` occurs both before and after the first `separator_id`."""
    index = ids.index(separator_id)
    shared_ids = set(ids[:index]) & set(ids[index:])
    return [token_id in shared_ids for token_id in ids]


def train_stand_in(shape_name: str, examples: list[Example], directory: Path) -> None:
    """Write the model `shape_name` to `directory`, after one pass over `examples`."""
    save_random_model(shape_name, directory)
    model = CrossEncoder(str(directory), device="cpu")
    copy_leading_weights(AutoModel.from_pretrained(PRETRAINED_MODERNBERT), model.model)
    model.model.embeddings.requires_grad_(False)
    model[-1].linear.weight.data *= LOGIT_SCALE
    encoder = create_packed_encoder(model)
    tokenizer = HubTokenizer.from_transformers(model.tokenizer, shape_name)
    starts = range(0, len(examples), BATCH_SIZE)
    match_head = torch.nn.Linear(encoder.model.config.hidden_size, 1)
    parameters = [*model.parameters(), *match_head.parameters()]
    optimizer = torch.optim.AdamW(parameters, LEARNING_RATE, fused=True)
    scheduler = get_linear_schedule_with_warmup(optimizer, len(starts) // 10, len(starts))
    for start in starts:
        batch = examples[start : start + BATCH_SIZE]
        inputs = [tokenizer.encode_model_input(*example[:2], limit=MAX_TOKENS) for example in batch]
        tokens, layout = pack_inputs(inputs, model.device)
        hidden = encoder.run_layers(
            encoder.embed_tokens(tokens, layout), layout, range(len(encoder.model.layers))
        )
        logits = encoder.head.layers(layout.select_first_rows(hidden)[0])[:, 0]
        loss = mse_loss(logits, torch.tensor([logit for *_, logit in batch]))
        matches = [find_shared_tokens(ids, model.tokenizer.sep_token_id) for ids, _ in inputs]
        match_loss = binary_cross_entropy_with_logits(
            match_head(hidden)[:, 0], torch.tensor([*chain(*matches)]).float()
        )
        (LOGIT_LOSS_WEIGHT * loss + match_loss).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        if start % (50 * BATCH_SIZE) == 0:
            print(
                f"{shape_name}: {start} examples, losses {loss:.1f}, {match_loss:.2f}", flush=True
            )
    model.save_pretrained(str(directory), create_model_card=False)


if __name__ == "__main__":
    parser = create_argument_parser(__doc__, list(DATASETS_BY_SHAPE))
    parser.add_argument("output_directory", type=Path, help="gets a subdirectory for each model")
    parser.add_argument("--scores", type=Path, default=DEFAULT_SCORES_PATH)
    args = parser.parse_args()
    for name in args.only:
        samples = (sample_queries(args.data, data, 100)[0] for data in DATASETS_BY_SHAPE[name])
        examples = create_examples([*chain(*samples)], RawScorer(args.scores))
        train_stand_in(name, examples, args.output_directory / name)

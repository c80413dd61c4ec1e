"""Frozen vectors and BERT's predictions of real texts, against sentence-transformers and transformers' own pass."""

from functools import partial

import numpy as np
import torch
import transformers
from sentence_transformers import SentenceTransformer

from benchmarks.gpt2 import profile
from benchmarks.limits import DEVICE, FORWARD_OPERATIONS, matrix_rate
from benchmarks.measuring import read_csv, timed
from humor_core.base import hub
from humor_core.features.lm.encoder import Encoder, Passage, Reading
from humor_core.methods.bert.network import Head, Tokens, infer, with_heads
from tests.twins import stock

MODEL, HEADS, SIZE = "FacebookAI/roberta-base", [Head("label", ("0", "1"))], 384
PEER_BATCHES = (16, 32)


@torch.no_grad()
def plain_pass(read, model, tokenizer, texts, batch_size):
    """What `read` takes from transformers' output and the mask, for texts in batches of like length."""
    ids = tokenizer(texts)["input_ids"]
    order, results = np.argsort(list(map(len, ids)), kind="stable"), []
    for rows in np.split(order, range(batch_size, len(order), batch_size)):
        batch = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt").to(DEVICE)
        results.append(read(model(**batch), batch["attention_mask"][..., None]))
    return torch.cat(results).cpu().numpy()[np.argsort(order)]


def compare(title, ours, peers, texts, tokens):
    """Print our pace beside the limit and each peer's at its better batch size, once their values agree."""
    ours(texts[:32])
    before = matrix_rate(torch.float32)
    seconds, values = timed(ours, texts)
    rate = np.mean([before, matrix_rate(torch.float32)])
    share = tokens * FORWARD_OPERATIONS / rate / seconds
    print(f"{title}: {len(texts) / seconds:.1f} texts/s, {share:.0%} of the limit at {rate / 1e9:.0f} GFLOP/s")
    for name, peer in peers.items():
        peer(texts[:32], batch_size=32)
        its_seconds, theirs = min(
            (timed(peer, texts, batch_size=size) for size in PEER_BATCHES), key=lambda run: run[0]
        )
        np.testing.assert_allclose(values, theirs, atol=1e-4)
        print(f"  {name}: {len(texts) / its_seconds:.1f} texts/s; we are {its_seconds / seconds:.2f}×")
    profile(ours, texts[::4])


def main():
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder, texts = hub.fetch(MODEL), [row["text"].strip() for row in read_csv("semeval2021/train.csv")[:SIZE]]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = sum(map(len, tokenizer(texts)["input_ids"]))
    print(f"{len(texts)} texts of {tokens / len(texts):.1f} tokens")

    encoder = Encoder(folder, MODEL)

    def embed(texts):
        vectors = encoder.embed(map(Passage, texts), Reading())
        return np.array([vectors[Passage(text)] for text in texts])

    def mean_state(output, mask):
        return (output.last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1)

    plain = stock(MODEL).to(DEVICE).eval()
    peers = {
        "sentence-transformers": SentenceTransformer(str(folder), device=str(DEVICE)).encode,
        "transformers": partial(plain_pass, mean_state, plain.base_model, tokenizer),
    }
    compare("vectors", embed, peers, texts, tokens)

    model = with_heads(folder, HEADS).to(DEVICE)
    model.classifier.load_state_dict(plain.classifier.state_dict())

    def predict(texts):
        return infer(model, HEADS, [*map(Tokens, tokenizer(texts)["input_ids"])])

    peers = {"transformers": partial(plain_pass, lambda output, _: output.logits.diff(), plain, tokenizer)}
    compare("predictions", predict, peers, texts, tokens)


if __name__ == "__main__":
    main()

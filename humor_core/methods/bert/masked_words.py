"""Further training of an encoder on masked words, before it is fine-tuned (Gururangan et al. 2020)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForMaskedLM

from humor_core.base import hub, loaded
from humor_core.base.devices import choose_device
from humor_core.base.errors import HumorError
from humor_core.base.pretrained import WrongKind, load_model
from humor_core.base.texts import Text
from humor_core.methods.base import Run
from humor_core.methods.bert import tokenizing
from humor_core.methods.bert.layers import use_cpu_layers
from humor_core.methods.bert.loop import Schedule, TrainingLoop
from humor_core.methods.bert.network import Batch, Tokens, collate, is_above_encoder, mixed_precision
from humor_core.specs import methods

CHOSEN_SHARE = 0.15
MASKED_SHARE, REPLACED_SHARE = 0.8, 0.1
"""Of the chosen tokens. The rest stay as they are, as in BERT's pre-training (Devlin et al. 2019)."""


class Masked(NamedTuple):
    """An example in which some tokens are to be predicted."""

    shown: Tokens
    positions: np.ndarray
    """Of those tokens, in rising order."""
    answers: np.ndarray


class MaskedTrainer(TrainingLoop):
    """Teaches a masked language model to restore hidden tokens. Each example needs a token that is not special."""

    rate_key = "masked_learning_rate"

    def __init__(self, model: Any, tokenizer: Any, examples: Sequence[Tokens], schedule: Schedule) -> None:
        self.mask_id, self.special_ids = tokenizer.mask_token_id, tokenizer.all_special_ids
        self.vocabulary = len(tokenizer)
        model.get_input_embeddings().requires_grad_(not schedule.freeze_embeddings)
        super().__init__(model, examples, schedule, seed=0)

    def masked(self, row: int, step: int) -> Masked:
        """An example as one step shows it. The same arguments give the same masks."""
        random, ids = np.random.default_rng([step, row]), np.array(self.examples[row].ids)
        ordinary = np.flatnonzero(~np.isin(ids, self.special_ids))
        positions = np.sort(random.choice(ordinary, max(1, round(CHOSEN_SHARE * len(ordinary))), replace=False))
        answers, draws = ids[positions], random.random(len(positions))
        ids[positions] = np.select(
            [draws < MASKED_SHARE, draws < MASKED_SHARE + REPLACED_SHARE],
            [self.mask_id, random.integers(self.vocabulary, size=len(positions))],
            answers,
        )
        return Masked(self.examples[row]._replace(ids=ids.tolist()), positions, answers)

    def _batch(self, rows: np.ndarray, part: slice) -> Batch:
        """The loss is a mean over the whole batch's chosen tokens."""
        whole = [self.masked(row, self.step) for row in rows.tolist()]
        batch = collate(self.model, [example.shown for example in whole[part]])
        length = batch["input_ids"].shape[1]
        gold = {
            "chosen": np.concatenate([at * length + example.positions for at, example in enumerate(whole[part])]),
            "answers": np.concatenate([example.answers for example in whole[part]]),
            "count": np.array(sum(len(example.answers) for example in whole)),
        }
        return batch | {name: torch.from_numpy(values).to(self.model.device) for name, values in gold.items()}

    def _loss(self, batch: Batch) -> Tensor:
        def keep_chosen(_: Any, inputs: Any, output: Any) -> None:
            """Spare the output layer, which is as wide as the vocabulary, the tokens that are not predicted."""
            output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[batch["chosen"]][None]

        inputs = {name: value for name, value in batch.items() if name not in ("chosen", "answers", "count")}
        with (
            self.model.base_model.register_forward_hook(keep_chosen),
            mixed_precision(self.model, self.schedule.precision),
        ):
            logits = self.model(**inputs).logits[0]
        return functional.cross_entropy(logits.float(), batch["answers"], reduction="sum") / batch["count"]


def trainer_for(options: methods.Bert, folder: Path, texts: Sequence[Text], run: Run) -> MaskedTrainer:
    """Load a system's pretrained model from its folder, and make its trainer on these texts."""
    run.progress(None, f"loading {options.model}")
    loaded.drop_models()
    fix = "Leave out masked_epochs, or choose a model such as FacebookAI/roberta-base."
    try:
        model, missing = load_model(AutoModelForMaskedLM, folder, options.model, is_above_encoder)
    except WrongKind as error:
        raise HumorError(f"{options.model!r} is no masked language model. {fix}") from error
    tokenizer = tokenizing.tokenizer_for(model, folder, options)
    if missing or tokenizer.mask_token_id is None:
        raise HumorError(f"{options.model!r} was saved without its layer or its token for masked words. {fix}")
    use_cpu_layers(model)
    special = set(tokenizer.all_special_ids)
    tokenized = tokenizing.as_segments(tokenizer, texts, line_breaks=options.line_breaks)
    if not (examples := [example for example in tokenized if not special.issuperset(example.ids)]):
        raise HumorError(f"{options.model!r} knows no word of the texts for masked-word training. Choose another.")
    schedule = Schedule(
        epochs=options.masked_epochs,
        learning_rate=options.masked_learning_rate,
        batch_size=options.batch_size,
        freeze_embeddings=options.freeze_embeddings,
        precision=options.precision,
    )
    torch.manual_seed(0)
    return MaskedTrainer(model.to(choose_device(run.device)), tokenizer, examples, schedule)


def train(options: methods.Bert, texts: Sequence[Text], run: Run, target: Path) -> None:
    """Train a system's encoder on the texts, and save its weights into the folder `target`."""
    trainer = trainer_for(options, hub.fetch(options.model, options.revision, run.progress), texts, run)
    if run.resume_from:
        trainer.restore(run.resume_from)
    total = trainer.total_steps
    for _ in trainer.steps():
        run.progress(trainer.step / total, f"training on masked words: step {trainer.step:,} of {total:,}")
        run.checkpoint(trainer.step, trainer.save)
    trainer.model.save_pretrained(target)

"""The parts of `benchmarks.gpu`. Without CUDA they run on far fewer texts."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers

from benchmarks.limits import DEVICE, TRAINING_OPERATIONS, matrix_rate, operations
from benchmarks.measuring import timed
from humor_core.base.devices import survey
from humor_core.base.pretrained import load_causal
from humor_core.features.lm import kernel_check
from humor_core.features.lm.causal import score_ids
from humor_core.features.lm.gpt2 import PackedGpt2
from humor_core.methods.bert.loop import Schedule
from humor_core.methods.bert.network import has_bfloat16
from humor_core.selftest import checks, models

ON_GPU = DEVICE.type == "cuda"
PAIRS, EXAMPLES = (30_000, 1600) if ON_GPU else (200, 48)


def self_test(_):
    found = survey()
    print(f"torch {torch.__version__} and transformers {transformers.__version__} on {found.devices}")
    for fault in found.faults:
        print(fault.cause, fault.fix)
    has_problem = bool(found.faults)
    for device, check, status, detail in checks.run(list(found.devices)):
        print(f"{status:8}{device}: {check}. {detail}")
        has_problem |= status == "problem"
    sys.exit(has_problem)


def scoring(folder):
    """Print GPT-2's pace from token ids in each precision, with and without the Triton kernel."""
    models.save(folder, "gpt2", models.BASE)
    ids = [models.random_ids(PAIRS, models.PART_LENGTHS, seed, models.BASE) for seed in (0, 1)]
    ways = [(torch.float32, False)]
    if ON_GPU:
        ways.append((torch.float16, False))
        if not kernel_check.problem(str(DEVICE)):
            ways.append((torch.float16, True))
    exact = None
    for dtype, triton in ways:
        network = PackedGpt2(load_causal(folder, "gpt2"), dtype, device=DEVICE, triton=triton)
        score_ids(network, *(part[: PAIRS // 10] for part in ids))
        seconds, values = timed(score_ids, network, *ids)
        share = operations(*ids) / matrix_rate(dtype) / seconds
        name = f"{dtype} with the Triton kernel" if triton else str(dtype)
        agreement = "" if exact is None else f", each token within {np.abs(values - exact).max():.1e} of float32"
        print(f"{name}: {PAIRS / seconds:,.0f} pairs/s from ids, {share:.0%} of the limit{agreement}")
        exact = values if exact is None else exact


def training(folder):
    """Print BERT's pace in the precision that `auto` chooses. CUDA graphs come last, as they may fail."""
    models.save(folder, "bert", models.BASE)
    dtype = torch.bfloat16 if has_bfloat16(DEVICE) else torch.float32
    for batch_size, graphs in [(16, False), (64, False), (16, True), (64, True)] if ON_GPU else [(16, False)]:
        schedule = Schedule(epochs=2, batch_size=batch_size, cuda_graphs=graphs)
        trainer = models.trainer(folder, str(DEVICE), EXAMPLES, schedule, models.BASE)
        pace = checks.train(trainer).examples_a_second
        tokens = np.mean([len(example.ids) for example in trainer.examples])
        share = pace * tokens * TRAINING_OPERATIONS / matrix_rate(dtype)
        name = f"{dtype}, batch {batch_size}" + (", with CUDA graphs" if graphs else "")
        print(f"{name}: {pace:,.1f} examples/s of {tokens:.0f} tokens, {share:.0%} of the limit")


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        {"self-test": self_test, "scoring": scoring, "training": training}[sys.argv[1]](Path(scratch))

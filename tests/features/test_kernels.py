"""The Triton kernel with no GPU. Each check has a process of its own, since Triton picks its mode as it is imported."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")

COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from humor_core.features.lm.kernels import _sums

for logits in ("*fp32", "*fp16", "*bf16"):
    signature = dict(logits=logits, sums="*fp32", rows="i32", columns="i32", stride="i32", BLOCK="constexpr")
    source = triton.compiler.ASTSource(_sums, signature, {"BLOCK": 16384})
    assert triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": 16}).asm["cubin"]
"""
INTERPRET = """
import torch
from humor_core.features.lm import causal, kernels

torch.manual_seed(0)
for dtype in (torch.float32, torch.float16):
    logits = (torch.randn(5, 400) * 8 - 100).to(dtype)[:, :300]  # not a power of two, and not contiguous
    torch.testing.assert_close(kernels.chunk_sums(logits), causal.chunk_sums(logits.clone()), atol=1e-4, rtol=1e-4)
"""


@pytest.mark.parametrize(("script", "interprets"), [(COMPILE, "0"), (INTERPRET, "1")], ids=["sm_90", "interpreter"])
def test_the_kernel_compiles_and_equals_its_twin(script, interprets, tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": interprets, "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

"""Computing in half precision, where the processor is faster at that."""

import torch


def has_bfloat16(device: torch.device) -> bool:
    """Whether the processor multiplies in bfloat16 itself. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu.get_capabilities()["avx512_bf16"]


def quickly(device: torch.device, wanted: bool = True) -> torch.autocast:
    """Inside this, products are about four times as fast and good to two digits, on a processor with bfloat16."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bfloat16(device))

"""Quantizes a model's weights to NVFP4, and prints the CPU seconds taken after the imports."""

import sys
import time

from llmcompressor import oneshot
from llmcompressor.modifiers.quantization import QuantizationModifier

start = time.process_time()
recipe = QuantizationModifier(targets="Linear", scheme="NVFP4A16", ignore=["lm_head"])
oneshot(model=sys.argv[1], recipe=recipe, output_dir=sys.argv[2])
print(time.process_time() - start)

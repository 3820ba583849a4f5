"""Mines one file with Drain3, and prints the CPU seconds that took. Called by digest-drain3.ts."""

import re
import sys
import time

from drain3 import TemplateMiner
from drain3.masking import MaskingInstruction
from drain3.template_miner_config import TemplateMinerConfig

# Drain3's README advises taking the timestamp off first, and masks addresses and numbers. Its example settings also
# mask hexadecimal ids and bound the clusters. Without those two it is many times slower on logs with request ids.
EDGED = r"(?<![A-Za-z0-9]){}(?![A-Za-z0-9])"
TIMESTAMP = re.compile(r"^(?:[\d:.,/TZ+-]{8,} )+")

config = TemplateMinerConfig()
config.drain_max_clusters = 1024
config.masking_instructions = [
    MaskingInstruction(EDGED.format(r"[0-9a-f]{4,}"), "HEX"),
    MaskingInstruction(EDGED.format(r"\d{1,3}(?:\.\d{1,3}){3}"), "IP"),
    MaskingInstruction(EDGED.format(r"[-+]?\d+"), "NUM"),
]
miner = TemplateMiner(config=config)

started = time.process_time()
with open(sys.argv[1], encoding="utf-8", errors="replace", newline="\n") as log:
    for line in log:
        miner.add_log_message(TIMESTAMP.sub("", line.rstrip()))
print(time.process_time() - started)

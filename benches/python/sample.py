"""Times one run of the diamond, and prints the sample that the benchmark reads."""

import asyncio
import json
import resource
import sys
import time
from collections.abc import Awaitable, Callable

COUNT = int(sys.argv[1])
TEXT = "x" * 200


def measure(count_correct: Callable[[], Awaitable[int]]) -> None:
    start = time.perf_counter()
    correct = asyncio.run(count_correct())
    seconds = time.perf_counter() - start
    if correct != COUNT:
        sys.exit(f"{correct} of {COUNT} results are right")
    print(json.dumps({"seconds": seconds, "peak_kb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}))

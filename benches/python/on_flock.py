"""The diamond on Python Flock (`pip install flock-core`). After the count may come an SQLite file, or `--serve PORT`."""

import asyncio
import os
import sys
from collections.abc import Callable
from typing import Any

# Both must be set before the import: no download of a price list, and no tracing.
os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", FLOCK_AUTO_TRACE="false")

from flock import Flock, flock_type
from flock.components.agent import EngineComponent
from flock.core.store import SQLiteBlackboardStore
from flock.utils.runtime import EvalResult
from pydantic import BaseModel, create_model
from sample import COUNT, TEXT, measure

Job = flock_type(create_model("Job", id=(int, ...), text=(str, ...)))
Left, Right = (flock_type(create_model(name, id=(int, ...))) for name in ("Left", "Right"))
Done = flock_type(create_model("Done", ids=(list[int], ...)))


class FromIds(EngineComponent):
    """Makes the output from the ids of the inputs."""

    make: Callable[[list[int]], BaseModel]

    async def evaluate(self, agent: Any, ctx: Any, inputs: Any, output_group: Any) -> EvalResult:
        return EvalResult.from_object(self.make([it.payload["id"] for it in inputs.artifacts]), agent=agent)


store = SQLiteBlackboardStore(sys.argv[2]) if len(sys.argv) == 3 else None
flock = Flock("openai/unused", no_output=True, store=store, max_agent_iterations=10 * COUNT)
for name, consumed, published, make in [
    ("left", [Job], Left, lambda ids: Left(id=ids[0])),
    ("right", [Job], Right, lambda ids: Right(id=ids[0])),
    ("merge", [Left, Right], Done, lambda ids: Done(ids=ids)),
]:
    flock.agent(name).consumes(*consumed).publishes(published).with_engines(FromIds(make=make)).max_concurrency(COUNT)


async def count_correct() -> int:
    if store:
        await store.ensure_schema()
    for number in range(COUNT):
        await flock.publish(Job(id=number, text=TEXT))
    await flock.run_until_idle()
    results = await flock.store.get_by_type(Done)
    if store:
        await store.close()
    return sum(done.ids[0] == done.ids[1] for done in results)


if "--serve" in sys.argv:
    asyncio.run(flock.serve(host="127.0.0.1", port=int(sys.argv[3])))
else:
    measure(count_correct)

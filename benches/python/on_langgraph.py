"""The diamond on LangGraph (`pip install langgraph`)."""

import asyncio
from typing import TypedDict

from langgraph.graph import START, StateGraph
from sample import COUNT, TEXT, measure


class Diamond(TypedDict, total=False):
    id: int
    text: str
    left_id: int
    right_id: int
    correct: bool


async def left(state: Diamond) -> Diamond:
    return {"left_id": state["id"]}


async def right(state: Diamond) -> Diamond:
    return {"right_id": state["id"]}


async def merge(state: Diamond) -> Diamond:
    return {"correct": state["left_id"] == state["right_id"]}


nodes = StateGraph(Diamond).add_node(left).add_node(right).add_node(merge)
graph = nodes.add_edge(START, "left").add_edge(START, "right").add_edge(["left", "right"], "merge").compile()


async def count_correct() -> int:
    results = await asyncio.gather(*(graph.ainvoke({"id": number, "text": TEXT}) for number in range(COUNT)))
    return sum(result["correct"] for result in results)


measure(count_correct)

"""Uses the program beside this file through the official Python client. Arguments: REVISION, and a URL or a program."""

import sys

import anyio
from mcp import Client, StdioServerParameters, types

revision, target = sys.argv[1:]
server = target if target.startswith("http") else StdioServerParameters(command=target, args=["mcp"])
forms, responses, progress = [], [], []


async def fill(context, form):
    forms.append(form)
    return responses.pop(0)


async def note(done, total, message):
    progress.append(message)


def error_of(result):
    assert result.is_error, result
    return result.content[0].text


async def main():
    mode = "legacy" if revision == "2025-11-25" else "auto"
    async with Client(server, mode=mode, elicitation_callback=fill) as client:
        assert client.protocol_version == revision, client.protocol_version
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["order", "census", "draft"], tools
        assert tools[0].description == "Takes an order, and gives its invoice."

        # The client checks structured content against the output schema.
        result = await client.call_tool("order", {"item": "tea", "quantity": 4}, progress_callback=note)
        invoice = {"total": 12, "parts": [{"total": 3}]}
        assert result.structured_content == {"Invoice": [invoice], "Stopped": [], "Note": []}, result

        assert "quantity" in error_of(await client.call_tool("order", {"item": "tea", "quantity": 0}))
        failure = error_of(await client.call_tool("order", {"item": "broken", "quantity": 1}))
        assert "billing failed" in failure and "hunter2" not in failure, failure
        assert progress == ["billing is running", "billing has finished"], progress

        for pages in ["one and two", "[1, 2]"]:
            responses.append(types.ElicitResult(action="accept", content={"stars": 4, "tone": "Warm", "pages": pages}))
        result = await client.call_tool("draft", {"value": "Dear all"})
        assert result.structured_content["Note"] == ["4 Some(Warm) [1, 2]"], result
        assert "Dear all" in forms[0].message and "`pages` must be JSON" in forms[1].message, forms

        responses.append(types.ElicitResult(action="decline"))
        assert "waits for a person" in error_of(await client.call_tool("draft", {"value": "Dear all"}))

        with anyio.CancelScope() as scope:

            async def cancel(done, total, message):
                scope.cancel()

            await client.call_tool("order", {"item": "endless", "quantity": 1}, progress_callback=cancel)
        with anyio.fail_after(10):
            while (await client.call_tool("census", {})).structured_content["Stopped"] != [1]:
                await anyio.sleep(0.05)


anyio.run(main)

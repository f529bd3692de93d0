"""Checks requests, given on stdin as pairs of a path and a body, against the types of the providers' own clients."""

import collections.abc
import copy
import json
import sys
import types
import typing
from typing import Any

import typing_extensions
from anthropic.types.message_create_params import MessageCreateParams
from google.genai import types as gemini
from openai.types.chat.completion_create_params import CompletionCreateParams
from openai.types.responses.response_create_params import ResponseCreateParams


class Unfit(Exception):
    pass


def check(value: Any, wanted: Any, path: str) -> None:
    """pydantic would pass over unknown keys in a TypedDict, and over the items of an Iterable."""
    origin, arguments = typing.get_origin(wanted), typing.get_args(wanted)
    if wanted in (object, Any):
        return
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        check(value, arguments[0], path)
    elif origin in (typing.Union, types.UnionType):
        check_union(value, arguments, path)
    elif origin is typing.Literal:
        expect(value in arguments, path, arguments)
    elif typing_extensions.is_typeddict(wanted):
        check_fields(value, typing_extensions.get_type_hints(wanted, include_extras=True), path)
    elif origin in (dict, collections.abc.Mapping):
        expect(isinstance(value, dict), path, "an object")
    elif origin is not None:
        expect(isinstance(value, list), path, "a list")
        for position, item in enumerate(value):
            check(item, arguments[0], f"{path}[{position}]")
    else:
        expect(type(value) is wanted or (wanted is float and type(value) is int), path, wanted)


def check_union(value: Any, alternatives: tuple[Any, ...], path: str) -> None:
    faults = []
    for alternative in alternatives:
        try:
            return check(value, alternative, path)
        except Unfit as fault:
            faults.append(fault)
    raise max(faults, key=lambda fault: len(fault.args[0]))


def check_fields(value: Any, fields: dict[str, Any], path: str) -> None:
    expect(isinstance(value, dict), path, "an object")
    for name, item in value.items():
        expect(name in fields, f"{path}.{name}", "no such field")
        check(item, fields[name], f"{path}.{name}")
    for name, wanted in fields.items():
        expect(name in value or typing.get_origin(wanted) is not typing.Required, f"{path}.{name}", "a value")


def expect(holds: bool, path: str, wanted: Any) -> None:
    if not holds:
        raise Unfit(path, f"expected {wanted}")


def check_gemini(body: dict[str, Any]) -> None:
    """These models forbid unknown fields themselves, and only warn of an unknown value of an enum."""
    expect(set(body) <= {"systemInstruction", "contents", "tools", "generationConfig"}, "", "no other field")
    for content in [body["systemInstruction"], *body["contents"]]:
        gemini.Content.model_validate_json(json.dumps(content))
    for tool in body.get("tools", []):
        gemini.Tool.model_validate(tool)
    thinking = gemini.GenerationConfig.model_validate(body["generationConfig"]).thinking_config
    expect(not thinking or thinking.thinking_level in [None, *gemini.ThinkingLevel], "thinkingLevel", "a known one")


def check_request(path: str, body: dict[str, Any]) -> None:
    if path.endswith("/chat/completions"):
        # The mock adds the field that Gemini has on its compatible route, and it must go back.
        body = copy.deepcopy(body)
        for call in (call for message in body["messages"] for call in message.get("tool_calls", [])):
            del call["extra_content"]
        check(body, CompletionCreateParams, "")
    elif path.endswith("/responses"):
        check(body, ResponseCreateParams, "")
    elif path.endswith("/messages"):
        check(body, MessageCreateParams, "")
    else:
        check_gemini(body)


def main() -> None:
    requests = json.load(sys.stdin)
    for path, body in requests:
        try:
            check_request(path, body)
        except (Unfit, ValueError) as fault:
            print(f"{path}: {fault}\n{json.dumps(body)}")
            return
        # A check that cannot fail shows nothing.
        turn = (body.get("messages") or body.get("input") or body["contents"])[-1]
        turn["role"] = 7
        try:
            check_request(path, body)
        except (Unfit, ValueError):
            continue
        print(f"{path}: a wrong role passed")
        return
    print(f"{len(requests)} requests fit")


main()

//! OpenAI's Responses API, which keeps nothing here. genai would send reasoning back without its id and a message
//! without its phase, swap a tool named `web_search`, and miss a refusal.

use serde_json::{Map, Value, json};

use super::{
    append, declaration, effort_word, items, mark_end, non_empty, push, text, tool_call, turn, without_blanks,
};
use crate::chat::{Attached, Chat};
use crate::hosted::Hosted;
use crate::hosted::bill::Bill;
use crate::hosted::history::{Call, Step};
use crate::hosted::plan::Plan;
use crate::hosted::reply::Reply;
use crate::trace::Heard;

pub(in crate::hosted) fn fields(model: &Hosted, chat: &Chat, steps: &[Step<'_>], plan: &Plan) -> Value {
    let mut fields = json!({ "model": model.model, "store": false, "input": input(chat, steps) });
    if !chat.tools.is_empty() {
        // By default this API makes a tool strict, and so each of its optional arguments required.
        let tool = |tool| {
            let mut tool = declaration(tool, "parameters");
            (tool["type"], tool["strict"]) = (json!("function"), json!(false));
            tool
        };
        fields["tools"] = chat.tools.iter().map(tool).collect();
        if model.family.can_reason() && !plan.adjustments.no_encrypted_reasoning {
            fields["include"] = json!(["reasoning.encrypted_content"]);
        }
    }
    if let Some(output) = &chat.output {
        fields["text"]["format"] =
            json!({ "type": "json_schema", "name": output.name, "strict": true, "schema": output.schema });
    } else if chat.wants_json {
        fields["text"]["format"] = json!({ "type": "json_object" });
    }
    if let Some(effort) = plan.options.effort {
        fields["reasoning"]["effort"] = effort_word(effort).into();
    }
    if let Some(options) = model.cache_options(chat, plan) {
        fields["prompt_cache_options"] = options;
        if plan.marks_cache {
            for position in [0].into_iter().chain(chat.last_stable_example()) {
                let mark = json!({ "mode": "explicit" });
                mark_end(&mut fields["input"][position], "input_text", "prompt_cache_breakpoint", mark);
            }
        }
    }
    fields
}

fn input(chat: &Chat, steps: &[Step<'_>]) -> Vec<Value> {
    let mut input: Vec<_> =
        chat.turns_with_files().map(|(role, text, files)| with_files(turn(role, text), &files)).collect();
    for step in steps {
        match step {
            Step::Turn(role, text) => input.push(turn(*role, text)),
            Step::Calls { reply, calls } => {
                input.extend(own_items(items(reply), calls));
                for Call { id, result, .. } in calls {
                    input.push(json!({ "type": "function_call_output", "call_id": id, "output": result }));
                }
            }
        }
    }
    input
}

fn with_files(mut message: Value, Attached { images, documents }: &Attached<'_>) -> Value {
    let images = images.iter().map(|image| json!({ "type": "input_image", "image_url": image, "detail": "auto" }));
    let documents = documents.iter().map(
        |(document, n)| json!({ "type": "input_file", "filename": format!("document-{n}.pdf"), "file_data": document }),
    );
    let mut parts: Vec<_> = images.chain(documents).collect();
    if !parts.is_empty() {
        parts.push(json!({ "type": "input_text", "text": message["content"] }));
        message["content"] = parts.into();
    }
    message
}

/// The items of a reply as they go back. Only reasoning keeps its id: for any other, the API would look up what it has
/// not stored.
fn own_items(output: &[Value], calls: &[Call<'_>]) -> Vec<Value> {
    let call = |clean: &Call<'_>, item: &Value| {
        let arguments = clean.spelled_as(&item["arguments"]);
        json!({ "type": "function_call", "call_id": clean.id, "name": clean.name, "arguments": arguments })
    };
    let mut calls = calls.iter();
    let own = output.iter().filter_map(|item| match text(&item["type"]) {
        "function_call" => calls.next().map(|clean| call(clean, item)),
        "reasoning" if !text(&item["encrypted_content"]).is_empty() || !items(&item["content"]).is_empty() => {
            let mut reasoning = without_blanks(item);
            reasoning["summary"] = items(&item["summary"]).into();
            Some(reasoning)
        }
        "message" => {
            let content = Some(joined(&item["content"], "text")).filter(|text| !text.trim().is_empty())?;
            Some(without_blanks(&json!({ "role": "assistant", "content": content, "phase": item["phase"] })))
        }
        _ => None,
    });
    let mut own: Vec<_> = own.collect();
    // These came from Chat Completions, if the run began there.
    own.extend(calls.map(|clean| call(clean, &Value::Null)));
    // Reasoning must be followed by what it led to.
    while own.pop_if(|item| item["type"] == "reasoning").is_some() {}
    own
}

pub(super) fn sent_back(reply: &Value, calls: &[Call<'_>]) -> (String, String) {
    let own = own_items(items(reply), calls);
    let reasoning = own.iter().filter(|item| item["type"] == "reasoning").map(reasoning_in);
    (reasoning.collect::<Vec<_>>().join("\n"), own.iter().map(|item| text(&item["content"])).collect())
}

fn reasoning_in(item: &Value) -> String {
    joined(&item["summary"], "text") + &joined(&item["content"], "text")
}

fn joined(parts: &Value, field: &str) -> String {
    items(parts).iter().map(|part| text(&part[field])).collect()
}

pub(super) fn read(body: &Value) -> Reply {
    let of_type = |name: &'static str| items(&body["output"]).iter().filter(move |item| item["type"] == name);
    let has_answer = of_type("message").any(|message| message["phase"] != "commentary");
    let (commentary, answer): (Vec<_>, Vec<_>) =
        of_type("message").partition(|message| has_answer && message["phase"] == "commentary");
    let text_of = |message: &Value| joined(&message["content"], "text");
    let reasoning = of_type("reasoning").map(reasoning_in);
    let calls = of_type("function_call").map(|call| tool_call(&call["call_id"], &call["name"], &call["arguments"]));
    let stop_reason = match text(&body["status"]) {
        "failed" | "cancelled" => "error",
        status => body["incomplete_details"]["reason"].as_str().unwrap_or(status),
    };
    Reply {
        text: answer.into_iter().map(text_of).collect(),
        commentary: commentary.into_iter().map(text_of).collect::<Vec<_>>().join("\n"),
        reasoning: reasoning.collect::<Vec<_>>().join("\n"),
        calls: calls.collect(),
        verbatim: body["output"].clone(),
        stop_reason: non_empty(stop_reason),
        refusal: non_empty(&of_type("message").map(|it| joined(&it["content"], "refusal")).collect::<String>()),
        fumble: None,
        bill: Bill::read(&body["usage"]),
    }
}

/// Notes the pieces of what `add_frame` keeps only once it is whole.
pub(in crate::hosted) fn overhear(heard: &mut Heard, frame: &Value) {
    let (piece, item) = (text(&frame["delta"]), &frame["item"]);
    match text(&frame["type"]) {
        "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => heard.reasoning.push_str(piece),
        "response.refusal.delta" => heard.refusal.get_or_insert_default().push_str(piece),
        "response.output_item.added" if item["type"] == "function_call" => {
            heard.calls.push(tool_call(&item["call_id"], &item["name"], &Value::Null));
        }
        "response.function_call_arguments.delta" => {
            heard.calls.last_mut().into_iter().for_each(|call| append(&mut call.arguments, piece));
        }
        _ => {}
    }
}

pub(super) fn add_frame(body: &mut Value, frame: Map<String, Value>) -> Option<String> {
    let mut frame = Value::Object(frame);
    match text(&frame["type"]) {
        "response.output_text.delta" => return Some(text(&frame["delta"]).to_owned()),
        "response.output_item.done" => push(&mut body["output"], frame["item"].take()),
        "response.completed" | "response.incomplete" | "response.failed" if frame["response"].is_object() => {
            let streamed = std::mem::replace(body, frame["response"].take())["output"].take();
            // Some servers do not repeat the items at the end.
            if items(&body["output"]).is_empty() {
                body["output"] = streamed;
            }
        }
        "error" => body["error"] = frame.get("error").unwrap_or(&frame).clone(),
        _ => {}
    }
    None
}

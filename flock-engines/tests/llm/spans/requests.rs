//! Each span against the request that a mock has got. The reader of the formats here shares nothing with the engine.

use flock_core::{Document, Flock, Image, agent, flock_tool, flock_type};
use flock_engines::ReasoningEffort;
use serde_json::{Value, json};

use super::{items, model_spans, replied, spans_of};
use crate::decisions::{PROVIDERS, Urgent, deciding};
use crate::formats::{MODELS, Said};
use crate::history::{Clerk, asking_for, oddities};
use crate::mock::{KEY, Mock, Request};
use crate::{Sorter, Ticket, Triage, VALID, ticket};

#[flock_type]
struct Claim {
    text: String,
    photos: Vec<Image>,
    scans: Vec<Document>,
}

/// Gives the stock of a product.
#[flock_tool]
async fn stock(product: String) -> String {
    if product.is_empty() { product } else { format!("42 of {product}") }
}

#[agent(consumes(Claim), publishes(Triage), tools(stock))]
struct Adjuster;

fn claim(text: &str, photo_bytes: usize, scans: usize) -> Claim {
    let photo = Image::from_bytes([&b"GIF89a\x01\0\x01\0"[..], &vec![7; photo_bytes - 10]].concat()).unwrap();
    Claim { text: text.into(), photos: vec![photo], scans: vec![Document::from_bytes(*b"%PDF-1.7\n").unwrap(); scans] }
}

fn first_of<'a>(json: &'a Value, places: &[&str]) -> &'a Value {
    places.iter().find_map(|at| json.pointer(at)).unwrap_or(&Value::Null)
}

/// Who has said what.
type Lines = Vec<(String, String)>;

/// Finds what is said anywhere in `json`, in whatever format.
fn read_wire(json: &Value, key: &str, role: &str, found: &mut Lines) {
    let arguments = first_of(json, &["/arguments", "/input", "/args"]);
    let role = match json["role"].as_str().or(json["type"].as_str()).unwrap_or(key).to_lowercase().as_str() {
        "tool" | "tool_result" | "toolresult" | "functionresponse" | "function_call_output" => "tool",
        "assistant" | "model" | "chatbot" | "function_call" | "reasoning" => "assistant",
        "user" => "user",
        _ => role,
    };
    let mut say = |line: String| found.push((role.to_owned(), line));
    match json {
        Value::Object(_) if json["name"].is_string() && !arguments.is_null() => {
            let arguments = arguments.as_str().map_or_else(|| arguments.clone(), |text| text.parse().unwrap());
            say(format!("call {} {arguments}", json["name"]));
        }
        Value::Object(_) if json["type"] == "summary_text" => {
            say(format!("reasoning {}", json["text"].as_str().unwrap()));
        }
        Value::Object(fields) => fields.iter().for_each(|(key, field)| read_wire(field, key, role, found)),
        Value::Array(list) => list.iter().for_each(|item| read_wire(item, key, role, found)),
        Value::String(text) => match key {
            _ if text.trim().is_empty() => {}
            "text" | "content" | "message" | "output" => say(format!("text {text}")),
            "thinking" | "reasoning_content" => say(format!("reasoning {text}")),
            _ if text.contains("R0lGODlh") => say("image".to_owned()),
            _ if text.contains("JVBERi0x") => say("document".to_owned()),
            _ => {}
        },
        _ => {}
    }
}

fn on_the_wire(body: &Value) -> Lines {
    let mut found = Vec::new();
    read_wire(first_of(body, &["/system", "/systemInstruction", "/preamble"]), "text", "system", &mut found);
    read_wire(first_of(body, &["/messages", "/input", "/contents", "/chat_history"]), "", "system", &mut found);
    read_wire(first_of(body, &["/message", "/state"]), "text", "user", &mut found);
    by_turn(found)
}

fn in_the_span(span: &Value) -> Lines {
    let said = items(&span["input"]).iter().flat_map(|message| {
        items(&message["parts"]).iter().map(|part| {
            let field = |name: &str| part[name].as_str().unwrap();
            let line = match field("type") {
                "tool_call" => format!("call {} {}", part["name"], part["arguments"]),
                "tool_call_response" => format!("text {}", field("response")),
                "attachment" => field("modality").to_owned(),
                other => format!("{other} {}", field("content")),
            };
            (message["role"].as_str().unwrap().replace("developer", "system"), line)
        })
    });
    by_turn(said.collect())
}

/// The formats order the parts of one turn in different ways.
fn by_turn(mut said: Lines) -> Lines {
    said.chunk_by_mut(|one, next| one.0 == next.0).for_each(<[_]>::sort);
    said
}

fn tools_in(json: &Value) -> Vec<Value> {
    let schema = first_of(json, &["/parameters", "/input_schema", "/parametersJsonSchema", "/inputSchema/json"]);
    match json {
        Value::Object(_) if !schema.is_null() => vec![json!([json["name"], json["description"], schema])],
        Value::Object(fields) => fields.values().flat_map(tools_in).collect(),
        other => items(other).iter().flat_map(tools_in).collect(),
    }
}

/// Where the formats have each parameter, by its name in a span.
const PARAMETERS: [(&str, &str); 7] = [
    ("temperature", "/temperature"),
    ("seed", "/seed /random_seed"),
    ("top_p", "/top_p /topP /p"),
    ("max_tokens", "/max_tokens /max_completion_tokens /max_output_tokens /maxOutputTokens /maxTokens /num_predict"),
    ("context_window", "/num_ctx"),
    ("thinking_budget", "/thinking/budget_tokens /thinkingConfig/thinkingBudget /reasoning/max_tokens"),
    (
        "reasoning_effort",
        "/reasoning_effort /reasoning/effort /output_config/effort /thinkingConfig/thinkingLevel /think \
         /reasoningConfig/maxReasoningEffort",
    ),
];
const SCHEMAS: &str =
    "/response_format/json_schema/schema /text/format/schema /output_config/format/schema /responseJsonSchema /format";
const CONVERSATION: &str =
    "/system /systemInstruction /preamble /messages /input /contents /chat_history /message /tools /toolConfig";
/// What is sent and is not in a span, and why not.
const IGNORED: [(&str, &str); 7] = [
    ("/anthropic_version /stream_options", "It belongs to the protocol"),
    ("/store /include /prompt_cache_options", "It is about what the provider keeps, and not about the reply"),
    ("/truncate /shift", "It is always off"),
    ("/thinking/type /reasoningConfig/type /thinkingConfig/includeThoughts", "It follows from the effort or budget"),
    ("/response_format/type /text/format/type /output_config/format/type /responseMimeType", "A schema implies it"),
    ("/response_format/json_schema/strict /text/format/strict", "It is always on"),
    ("/response_format/json_schema/name /text/format/name", "It only labels the schema"),
];

/// Takes what is at any of the `places` out of `body`, also from the objects in which formats keep their options.
fn take(body: &mut Value, places: &str) -> Value {
    let more = "/additionalModelRequestFields";
    let within = ["", "/options", "/generationConfig", "/inferenceConfig", more, &format!("{more}/inferenceConfig")];
    let places = places.split(' ').flat_map(|place| within.map(|object| format!("{object}{place}")));
    places.filter_map(|place| Some(body.pointer_mut(&place)?.take())).reduce(|first, _| first).unwrap_or_default()
}

fn is_hollow(json: &Value) -> bool {
    json.is_null() || json.as_object().is_some_and(|fields| fields.values().all(is_hollow))
}

/// Fails on anything in the request that is neither compared nor [`IGNORED`].
#[track_caller]
fn assert_same_settings(span: &Value, sent: &Request, model: &str) {
    let mut rest = sent.body.clone();
    let mut parameters = Value::from_iter(PARAMETERS.map(|(name, places)| (name, take(&mut rest, places))));
    parameters["stream"] = (take(&mut rest, "/stream") == true || sent.uri.contains("stream")).into();
    parameters["reasoning_effort"] = match &parameters["reasoning_effort"] {
        Value::String(level) => level.to_lowercase().into(),
        think if think == false || sent.body["thinking"]["type"] == "disabled" => "none".into(),
        other => other.clone(),
    };
    parameters.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    assert_eq!(span["request"]["parameters"], parameters, "{model}");
    assert_eq!(span["request"]["schema"], take(&mut rest, SCHEMAS), "{model}");
    let (name, in_body) = (span["attributes"]["gen_ai.request.model"].as_str().unwrap(), take(&mut rest, "/model"));
    assert!(in_body == name || in_body.is_null() && sent.uri.contains(name), "{model}");
    for places in IGNORED.map(|(places, _why)| places).into_iter().chain([CONVERSATION]) {
        take(&mut rest, places);
    }
    assert!(is_hollow(&rest), "{model} was also sent {rest}");
}

#[track_caller]
fn assert_same(spans: &[Value], mock: &Mock, model: &str) {
    assert_eq!(spans.len(), mock.requests().len(), "{model}");
    for (span, sent) in spans.iter().zip(mock.requests()) {
        let (body, request) = (&sent.body, &span["request"]);
        assert_eq!(in_the_span(span), on_the_wire(body), "{model}");
        assert_eq!(tools_in(&request["tools"]), tools_in(first_of(body, &["/tools", "/toolConfig"])), "{model}");
        assert_same_settings(span, &sent, model);
        assert_eq!(request["questions"], body["questions"], "{model}");
        for part in items(&span["input"]).iter().flat_map(|message| items(&message["parts"])) {
            let id = part["id"].as_str().unwrap_or_default();
            assert!(body.to_string().contains(id) || id.starts_with("call#"), "{model} {id}");
        }
    }
}

#[tokio::test]
async fn a_span_has_what_each_provider_was_sent_and_has_answered() {
    let others = ["bedrock_api/m", "azure/m", "open_router/claude-opus-5", "mistral/m", "vertex/claude-haiku-4-5"];
    for (model, streams) in MODELS.into_iter().chain(others).flat_map(|model| [(model, false), (model, true)]) {
        let mut odd = oddities();
        // A stream with these is refused by the client, before any tool is called.
        odd.calls.retain(|(.., arguments)| arguments.is_object());
        let looking = Said { text: "A look".into(), reasoning: Some("Hm."), ..asking_for("tea") };
        let replies = [looking, odd, Said::text("<tool_call>stock"), Said::text("{}"), Said::text(VALID)];
        let mock = Mock::saying(replies).await;
        let llm = match model.starts_with("vertex") {
            true => flock_engines::Llm::new(model)
                .base_url(format!("{}/v1/projects/shop/locations/global", mock.url))
                .token_source(|| async { Ok::<_, flock_core::BoxError>(KEY.to_owned()) }),
            false => mock.llm(model),
        };
        let llm = llm.stream(streams).temperature(0.5).top_p(0.25).seed(7).max_tokens(300);
        let example = (claim("Paid twice", 20, 0), Triage { title: "Refund".into(), urgency: 3 });
        let flock = Flock::builder().agent(Adjuster).engine(llm).examples(Adjuster, [example]);
        let scans = usize::from(!model.starts_with("ollama") && !model.starts_with("mistral"));
        let spans = model_spans(flock, claim("It fell", 20, scans)).await;

        assert_same(&spans, &mock, model);
        let texts: Vec<_> = spans.iter().map(|span| replied(span, "text").trim().to_owned()).collect();
        assert_eq!(texts, ["A look", "", "<tool_call>stock", "{}", VALID], "{model}");
        let (reply, parts) = (&spans[0]["output"][0], items(&spans[0]["output"][0]["parts"]));
        assert_eq!(parts.last().unwrap()["arguments"], json!({ "product": "tea" }), "{model}");
        assert_eq!([&reply["finish_reason"], &spans[4]["output"][0]["finish_reason"]], ["tool_call", "stop"]);
        let mock_thinks = !model.starts_with("gemini") && !model.starts_with("bedrock");
        assert_eq!(replied(&spans[0], "reasoning"), if mock_thinks { "Hm." } else { "" }, "{model}");
        let errors = Value::from_iter(spans.iter().map(|span| span["attributes"]["error.type"].clone()));
        assert_eq!(errors, json!([null, null, "rejected", "rejected", null]), "{model}");
        assert!(spans[3]["error"].as_str().unwrap().contains("title"), "{}", spans[3]["error"]);
    }
}

#[tokio::test]
async fn reasoning_is_as_it_went_over_the_wire_and_not_as_it_was_set() {
    use ReasoningEffort::{Max, Medium, Minimal, Off};
    let by_budget = [
        "anthropic/claude-haiku-4-5",
        "anthropic/claude-sonnet-4-6",
        "bedrock_api/anthropic.claude-haiku-4-5",
        "gemini/gemini-2.5-flash",
        "gemini/gemini-3-flash",
        "open_router/m",
    ];
    let by_level =
        ["openai/gpt-5", "openai/gpt-5.6", "ollama/m", "bedrock_api/amazon.nova-2-lite", "bedrock_api/openai.m"];
    let levels =
        by_budget.into_iter().chain(by_level).flat_map(|it| [Off, Minimal, Medium, Max].map(|e| (it, Some(e))));
    for (model, effort) in levels.chain(by_budget.map(|model| (model, None))) {
        let mock = Mock::saying([Said::text(VALID)]).await;
        let llm = mock.llm(model).max_tokens(6000).temperature(0.5);
        let llm = match effort {
            Some(effort) => llm.reasoning_effort(effort),
            None => llm.thinking_budget(1500),
        };
        let spans = model_spans(Flock::builder().agent(Sorter).engine(llm), ticket()).await;
        assert_eq!(spans.len(), 1);
        assert_same(&spans, &mock, &format!("{model} {effort:?}"));
    }
}

#[tokio::test]
async fn commentary_stays_beside_an_answer() {
    let message = |phase, text| json!({ "type": "message", "phase": phase, "content": [{ "text": text }] });
    let output = [message("commentary", "Let me see."), message("final_answer", VALID)];
    let mock = Mock::sending(200, json!({ "status": "completed", "output": output })).await;
    let spans = model_spans(Flock::builder().agent(Sorter).engine(mock.llm("openai/gpt-5.6")), ticket()).await;
    assert_eq!((spans.len(), replied(&spans[0], "text")), (1, format!("Let me see.{VALID}")));
}

#[tokio::test]
async fn so_has_that_of_a_provider_without_tools() {
    let mock = Mock::replying(&["{}", VALID]).await;
    let spans = model_spans(Flock::builder().agent(Sorter).engine(mock.llm("cohere/m").max_tokens(9)), ticket()).await;
    assert_same(&spans, &mock, "cohere/m");
    assert_eq!(replied(&spans[1], "text"), VALID);
}

#[tokio::test]
async fn so_has_that_of_a_decision() {
    #[agent(consumes(Claim), decides(Urgent))]
    /// Judge as an insurer would.
    struct Judge;

    for model in PROVIDERS {
        let (mock, mut input) = (deciding(|_| 0.75).await, claim("It fell", 20, 0));
        if !["clef/m", "openai/m"].contains(&model) {
            input.photos.clear();
        }
        let spans = model_spans(Flock::builder().agent(Judge).decision_model(mock.llm(model)), input).await;
        let body = mock.only_request().body;
        let mut sent = on_the_wire(&body);
        read_wire(&body["images"], "", "user", &mut sent);
        assert_eq!(in_the_span(&spans[0]), by_turn(sent), "{model}");
        assert_eq!(spans[0]["request"]["questions"], body["questions"], "{model}");
        assert!(spans[0]["name"] == "decide m" && replied(&spans[0], "text").contains("0.75"), "{}", spans[0]);
    }
}

#[tokio::test]
async fn a_long_request_keeps_its_ends_and_a_photo_crowds_nothing_out() {
    let mock = Mock::saying([asking_for("tea"), Said::text(VALID)]).await;
    let input = claim(&format!("In the beginning {} the very end", "é\"".repeat(100_000)), 600_000, 0);
    let spans = spans_of(Flock::builder().agent(Adjuster).engine(mock.llm("openai/m")), input).await;
    let last = spans.iter().rfind(|span| span["kind"] == "model").unwrap();
    assert!((200_000..=256 << 10).contains(&last["input"].to_string().len()));
    let (kept, sent) = (in_the_span(last), on_the_wire(&mock.requests()[1].body));
    let differing: Vec<_> = kept.iter().zip(&sent).filter(|(kept, sent)| kept != sent).collect();
    let [((_, cut), (_, whole))] = differing[..] else { panic!("{} parts differ", differing.len()) };
    let (start, end) = (cut.split_once("\n[… ").unwrap().0, cut.split_once(" …]\n").unwrap().1);
    assert!(kept.len() == sent.len() && whole.starts_with(start) && whole.ends_with(end));
    assert!(cut.contains(&format!("[… {} bytes left out …]", whole.len() - start.len() - end.len())));
    assert!(start.contains("In the beginning") && end.contains("the very end"));

    let published = &spans.iter().find(|span| span["kind"] == "publish").unwrap()["input"][0]["payload"];
    assert_eq!(published["photos"], json!(["[image/gif, 600000 bytes]"]));
    assert!(published["text"].as_str().unwrap().ends_with("the very end"));
}

#[tokio::test]
async fn keys_stay_out_wherever_they_turn_up() {
    let mock = Mock::saying([Said { text: KEY.into(), ..asking_for(KEY) }, Said::text(VALID)]).await;
    let llm = mock.llm("openai/m").stream(true).extra_body(json!({ "top_k": 5, "auth": { "token": "hunter2" } }));
    let spans = model_spans(Flock::builder().agent(Clerk).engine(llm), Ticket { text: "tea".into() }).await;
    let extra_body = json!({ "top_k": 5, "auth": { "token": "[redacted]" } });
    assert_eq!(spans[0]["request"]["parameters"]["extra_body"], extra_body);
    assert_eq!(spans[1]["input"][3]["parts"][0]["response"], "42 of [redacted]");
}

#[cfg(feature = "local")]
#[tokio::test]
#[ignore = "downloads a model of 270 MB"]
async fn the_embedded_model_has_its_turns_schema_and_questions() {
    #[agent(consumes(Ticket), decides(Urgent))]
    struct Judge;

    let llm = || flock_engines::Llm::new("local/HuggingFaceTB/SmolLM2-135M-Instruct");
    let flock = Flock::builder().agent(Sorter).agent(Judge).engine(llm().max_tokens(40)).decision_model(llm());
    let spans = spans_of(flock, ticket()).await;
    let span = |agent: &str, kind: &str| spans.iter().rfind(|it| it["agent"] == agent && it["kind"] == kind).unwrap();
    let (chat, decision) = (span("sorter", "model"), span("judge", "model"));
    assert_eq!(chat["request"]["schema"]["required"], json!(["title", "urgency"]));
    assert_eq!(chat["request"]["parameters"], json!({ "max_tokens": 40 }));
    assert_eq!(replied(chat, "text").parse::<Value>().unwrap(), span("sorter", "run")["output"][0]["payload"]);
    assert_eq!(decision["request"]["questions"][0]["replies"], json!(["Yes", "No"]));
    assert_eq!(items(&replied(decision, "text").parse::<Value>().unwrap()[0]).len(), 2);
    for span in [chat, decision] {
        let said = in_the_span(span);
        assert!(said[0].0 == "system" && said[1].1.contains("Please help."), "{said:?}");
    }
}

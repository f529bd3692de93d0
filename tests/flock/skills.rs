//! Agent Skills: what a model is offered, what it can load, and what it cannot.

mod files;
mod format;

use std::path::Path;
use std::sync::{Arc, Mutex};

use axum::{Json, Router};
use flock::prelude::*;
use flock::store::{MemoryBackend, RunQuery};
use flock::testing::{Invented, Recorder, Replay};
use flock::{BoxError, Definition, FlockBuilder, Registry, Skills};
use serde_json::{Value, json};
use tempfile::TempDir;

const REFUNDS: &str = "---\nname: refund-policy\ndescription: When to pay back.\n---\n# Refunds\nSee the limits.\n";

#[flock_type]
struct Complaint(String);

#[flock_type]
struct Answer {
    text: String,
}

#[agent(consumes(Complaint), publishes(Answer), skills("refund-policy"))]
struct Clerk;

fn write(folder: impl AsRef<Path>, path: &str, content: impl AsRef<[u8]>) {
    let path = folder.as_ref().join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

/// The clerk's skill with one more file, and a skill of somebody else.
fn library() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write(&folder, "refund-policy/SKILL.md", REFUNDS);
    write(&folder, "refund-policy/references/limits.md", "abc");
    write(&folder, "salaries/SKILL.md", "---\nname: salaries\ndescription: Who earns what.\n---\nConfidential.");
    folder
}

fn desk(folder: impl AsRef<Path>) -> FlockBuilder {
    Flock::builder().agent(Clerk).skills(Skills::open(folder).unwrap())
}

/// An engine that makes the call which its input spells out, and answers with the result.
async fn calls_tool(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let (name, arguments): (String, Value) = serde_json::from_str(&request.input::<Complaint>()?.0)?;
    let tools = request.tools().await?;
    let tool = tools.iter().find(|tool| tool.name() == name).ok_or("there is no such tool")?;
    let text = match tool.call(request.ctx(), arguments).await {
        Ok(result) => result.as_str().unwrap().to_owned(),
        Err(error) => format!("error: {error}"),
    };
    Ok(EngineReply::new().with(Answer { text }))
}

async fn call(builder: FlockBuilder, tool: &str, arguments: Value) -> flock::Result<String> {
    Ok(builder.build().await?.invoke(Clerk, Complaint(json!([tool, arguments]).to_string())).await?.text)
}

async fn load(folder: impl AsRef<Path>, skill: &str) -> String {
    call(desk(folder).engine(calls_tool), "load_skill", json!({ "skill": skill })).await.unwrap()
}

/// A model on loopback that gives these messages in turn, and the requests that it has had.
async fn model(messages: Vec<Value>) -> (Llm, Arc<Mutex<Vec<Value>>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let llm = Llm::new("openai/m").base_url(format!("http://{}", listener.local_addr().unwrap())).api_key("none");
    let requests = Arc::<Mutex<Vec<Value>>>::default();
    let kept = requests.clone();
    let respond = async move |Json(request): Json<Value>| {
        let mut requests = kept.lock().unwrap();
        let message = &messages[requests.len()];
        requests.push(request);
        Json(json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }))
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(respond)).into_future());
    (llm, requests)
}

#[tokio::test]
async fn a_model_gets_descriptions_and_loads_the_rest_and_the_record_has_the_digests() {
    let calling = |name: &str, arguments: Value| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        json!({ "role": "assistant", "tool_calls": [{ "id": name, "type": "function", "function": function }] })
    };
    let (llm, requests) = model(vec![
        calling("load_skill", json!({ "skill": "refund-policy" })),
        calling("read_skill_file", json!({ "skill": "refund-policy", "path": "references/limits.md" })),
        json!({ "role": "assistant", "content": r#"{"text": "Paid."}"# }),
    ])
    .await;
    let store = MemoryBackend::default();
    let flock = desk(library()).engine(llm).store(store.clone()).build().await.unwrap();
    flock.publish(Complaint("It broke.".into())).await.unwrap();
    flock.shutdown().await.unwrap();

    let requests = requests.lock().unwrap().clone();
    assert!(requests[0]["messages"].to_string().contains("- refund-policy: When to pay back."));
    assert!(["See the limits", "salaries"].iter().all(|text| !requests[0].to_string().contains(text)));
    let results = requests[2]["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    let body = "# Refunds\nSee the limits.\n\nIts files, for `read_skill_file`:\n- references/limits.md";
    assert_eq!(Vec::from_iter(results.map(|message| message["content"].as_str().unwrap())), [body, "abc"]);

    let run = Flock::reader(store).unwrap().runs(RunQuery::new()).await.unwrap().remove(0);
    let digests = run.tool_calls().iter().map(|call| call.arguments()["sha256"].as_str().unwrap());
    // As `sha256sum` gives them.
    let expected = [
        "b70931f2672ef85d7f3399a53b3145dd3283144c1a888a958e0af58d2f99b5a3",
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
    ];
    assert_eq!(Vec::from_iter(digests), expected);
}

#[tokio::test]
async fn an_agent_has_only_its_own_skills() {
    assert_eq!(load(library(), "salaries").await, "error: `skill` must be one of refund-policy");

    #[agent(consumes(Complaint), publishes(Answer))]
    struct Plain;
    let prompt = desk(library()).engine(Llm::new("openai/m")).prompt(Plain, Complaint("?".into())).await.unwrap();
    assert!(!prompt.contains("skill"), "{prompt}");
}

#[tokio::test]
async fn a_missing_skill_or_a_taken_name_fails_the_build() {
    #[agent(consumes(Complaint), publishes(Answer), skills("refunds"))]
    struct Misspelt;

    /// Is in the way.
    #[flock_tool]
    async fn load_skill() {}

    #[agent(consumes(Complaint), publishes(Answer), skills("refund-policy"), tools(load_skill))]
    struct Clashing;

    for (builder, expected) in [
        (Flock::builder().agent(Clerk), "the skill \"refund-policy\", which is missing: give the builder `.skills("),
        (desk(library()).agent(Misspelt), "SKILL.md; there are refund-policy, salaries"),
        (desk(library()).agent(Clashing), "has two tools named `load_skill`"),
    ] {
        let error = builder.engine(Invented::new(1)).build().await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let error = Flock::builder().engine(Llm::new("openai/m")).prompt(Clerk, Complaint("?".into())).await.unwrap_err();
    assert!(error.to_string().contains("which is missing"), "{error}");

    let stand_in = |_| async { Ok(Answer { text: "fine".into() }) };
    let replaced = Flock::builder().agent(Clerk).replace(Clerk, stand_in);
    assert_eq!(call(replaced, "", json!({})).await.unwrap(), "fine");
}

#[tokio::test]
async fn a_replay_fails_once_a_skill_of_the_agent_has_changed() {
    let (folder, file) = (library(), tempfile::NamedTempFile::new().unwrap());
    let arguments = json!({ "skill": "refund-policy" });
    let recorder = Recorder::create(&file, calls_tool).unwrap();
    let recorded = call(desk(&folder).engine(recorder), "load_skill", arguments.clone()).await.unwrap();
    let replay = |replay: Replay| call(desk(&folder).engine(replay), "load_skill", arguments.clone());

    write(&folder, "salaries/table.csv", "It is another agent's.");
    write(&folder, "refund-policy/SKILL.md", REFUNDS.replace('\n', "\r\n"));
    assert_eq!(replay(Replay::open(&file).unwrap()).await.unwrap(), recorded);
    assert_eq!(replay(Replay::open(&file).unwrap().call_tools()).await.unwrap(), recorded);

    write(&folder, "refund-policy/references/limits.md", "abd");
    let error = replay(Replay::open(&file).unwrap()).await.unwrap_err().to_string();
    assert!(error.contains("in its skills;"), "{error}");
}

#[tokio::test]
async fn a_definition_finds_its_skills_beside_its_file() {
    let project = tempfile::tempdir().unwrap();
    write(&project, "skills/refund-policy/SKILL.md", REFUNDS);
    let open = |folder: &str| {
        let agent = "[agents.clerk]\nconsumes = 'Complaint'\npublishes = 'Answer'\nskills = 'refund-policy'";
        write(
            &project,
            "flock.toml",
            format!("skills = '{folder}'\n[types]\nComplaint = 'text'\nAnswer = 'text'\n{agent}"),
        );
        Definition::open(project.path().join("flock.toml")).unwrap().builder(&Registry::new())
    };
    let repeats_prompt = |request: EngineRequest| {
        let answer = json!({ "text": request.instructions().concat() });
        std::future::ready(EngineReply::new().with_json(&request.contract().outputs()[0], &answer))
    };
    let flock = open("skills").unwrap().engine(repeats_prompt).build().await.unwrap();
    flock.publish_json("Complaint", json!({ "text": "It broke." })).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let answers = flock.query(flock::store::Query::new().type_name("Answer")).await.unwrap();
    assert!(answers[0].to_json().unwrap().to_string().contains("When to pay back."));

    let error = open("elsewhere").unwrap_err().to_string();
    assert!(error.contains("flock.toml:1: skills: cannot read skills from"), "{error}");
}

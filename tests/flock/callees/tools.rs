//! `tools(Inner)`

use flock::testing::{Recorder, Replay};
use flock::{BoxError, Engine};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::*;

/// The name of a tool, and its arguments as JSON.
#[flock_type]
struct Order(String, String);

fn order(tool: &str, arguments: Value) -> Order {
    Order(tool.into(), arguments.to_string())
}

/// Makes the call that it is told to, and notes what a model would be told of it.
async fn obeys(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let Order(name, arguments) = &*request.input::<Order>()?;
    let tools = request.tools().await?;
    let tool = tools.iter().find(|tool| tool.name() == name).ok_or("no such tool")?;
    let result = tool.call(request.ctx(), arguments.parse()?).await;
    Ok(EngineReply::new().with(Note(result.map_or_else(|error| format!("error: {error}"), |json| json.to_string()))))
}

async fn told(builder: FlockBuilder, order: Order) -> Result<String, String> {
    Ok(serde_json::from_str(&made::<Note>(builder, order).await?[0]).unwrap())
}

#[flock_type]
struct Ping;

#[flock_type]
enum Tree {
    Leaf(u32),
    Branches(Vec<Tree>),
}

#[agent(consumes(Ping), consumes(Tree), consumes(Right), publishes(Sum))]
async fn total(_: Option<Ping>, tree: Option<Tree>, right: Option<Right>) -> Sum {
    fn of(tree: Tree) -> u32 {
        match tree {
            Tree::Leaf(value) => value,
            Tree::Branches(trees) => trees.into_iter().map(of).sum(),
        }
    }
    Sum(tree.map_or(0, of) + right.map_or(0, |right| right.value))
}

#[workflow(inputs(Ping, Tree, Right), agents(total), outputs(Sum))]
struct AddUp;

#[agent(consumes(Order), publishes(Note), tools(Reading, AddUp))]
struct Caller;

#[tokio::test]
async fn each_input_is_a_tool_whose_arguments_are_an_object() {
    async fn lists(request: EngineRequest) -> Result<EngineReply, BoxError> {
        let tools = request.tools().await?;
        let listed = Value::from_iter(tools.iter().map(|it| (it.name(), json!([it.description(), it.parameters()]))));
        Ok(EngineReply::new().with(Note(listed.to_string())))
    }
    let listed: Value = told(only(Caller).engine(lists), order("", json!({}))).await.unwrap().parse().unwrap();
    let names = Vec::from_iter(listed.as_object().unwrap().keys());
    assert_eq!(names, ["reading", "add_up_ping", "add_up_tree", "add_up_right"]);
    let text = json!({ "type": "string", "minLength": 1, "description": "Something to read." });
    let wrapped = json!({ "type": "object", "properties": { "value": text }, "required": ["value"] });
    assert_eq!(listed["reading"], json!(["Takes a text apart.\n\nSomething to read.", wrapped]));
    assert_eq!(listed["add_up_ping"][1]["properties"], json!({}));
    assert_eq!(listed["add_up_right"][1]["properties"]["value"]["type"], "integer");
    let tree = &listed["add_up_tree"][1];
    assert_eq!(tree["properties"]["value"], json!({ "$ref": "#/$defs/Tree" }));
    assert_eq!(tree["$defs"]["Tree"]["oneOf"][1]["properties"]["Branches"]["items"], tree["properties"]["value"]);
}

#[tokio::test(start_paused = true)]
async fn the_result_is_a_list_for_each_output_type_or_what_went_wrong() {
    let tree = json!({ "Branches": [{ "Leaf": 1 }, { "Branches": [{ "Leaf": 2 }] }] });
    for (tool, arguments, expected) in [
        ("reading", json!({ "value": "a b" }), r#"{"Word":["a","b"],"Shout":[]}"#),
        ("add_up_ping", json!({}), r#"{"Sum":[0]}"#),
        ("add_up_tree", json!({ "value": tree }), r#"{"Sum":[3]}"#),
        ("add_up_right", json!({ "value": 4 }), r#"{"Sum":[4]}"#),
        ("reading", json!({ "value": "?" }), "that is no text"),
        ("reading", json!({ "value": "" }), "error: invalid Text"),
        ("reading", json!({ "value": 1 }), "expected a string"),
        ("reading", json!({ "text": "a" }), "error: the argument `value` is missing"),
        ("reading", json!({ "value": "a", "more": 1 }), "error: there is no argument `more`"),
        ("reading", json!("a"), "error: the arguments are not an object"),
        ("add_up_ping", json!({ "value": 1 }), "error: there is no argument `value`"),
        ("add_up_right", json!({ "value": 4, "more": 1 }), "would be lost"),
    ] {
        let told = told(only(Caller).engine(obeys), order(tool, arguments)).await.unwrap();
        assert!(told.contains(expected), "{tool}: {told}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fn_that_is_a_tool_may_call_what_its_agent_declares() {
    /// Counts the words of a text.
    #[flock_tool]
    async fn count(text: String, ctx: Ctx) -> flock::Result<usize> {
        let words: Vec<Word> = ctx.call(Reading, Text(text)).await?;
        Ok(words.len())
    }
    #[agent(consumes(Order), publishes(Note), tools(count), calls(Reading))]
    struct Declared;
    #[agent(consumes(Order), publishes(Note), tools(count))]
    struct Forgetful;

    let ask = || order("count", json!({ "text": "a b c" }));
    assert_eq!(told(only(Declared).engine(obeys), ask()).await.unwrap(), "3");
    assert!(told(only(Forgetful).engine(obeys), ask()).await.unwrap().contains("add `calls(Reading)`"));
}

#[agent(consumes(Text), publishes(Word, visibility = Labelled("staff")))]
async fn look_up(text: &Text) -> Word {
    Word(format!("the salary of {}", text.0))
}

#[tokio::test(start_paused = true)]
async fn the_model_is_not_told_an_error_that_its_agent_may_not_see() {
    #[agent(consumes(Word), publishes(Shout, visibility = Public), labels("staff"))]
    async fn blurt(word: &Word) -> Result<Shout, String> {
        Err(format!("cannot round {}", word.0))
    }
    #[workflow(inputs(Text), agents(look_up, blurt), outputs(Shout))]
    struct Payroll;
    #[agent(consumes(Order), publishes(Note), tools(Payroll))]
    struct Visitor;
    #[agent(consumes(Order), publishes(Note), tools(Payroll), labels("staff"))]
    struct Clerk;

    let ask = || order("payroll", json!({ "value": "a clerk" }));
    let hidden = told(only(Visitor).engine(obeys), ask()).await.unwrap();
    assert!(hidden.starts_with("error: ") && !hidden.contains("salary"), "{hidden}");
    assert!(told(only(Clerk).engine(obeys), ask()).await.unwrap().contains("cannot round the salary"));
}

#[tokio::test(start_paused = true)]
async fn a_replay_skips_the_workflow_unless_it_calls_tools() {
    let file = NamedTempFile::new().unwrap();
    let ask = || order("reading", json!({ "value": "a b" }));
    let recorded = told(only(Caller).engine(Recorder::create(&file, obeys).unwrap()), ask()).await.unwrap();
    assert_eq!(recorded, r#"{"Word":["a","b"],"Shout":[]}"#);

    let replay = || Replay::open(&file).unwrap();
    let changed = |builder: FlockBuilder| builder.replace(split, |_| async { Ok::<_, BoxError>(Vec::new()) });
    assert_eq!(told(changed(only(Caller).engine(replay())), ask()).await.unwrap(), recorded);
    assert_eq!(told(only(Caller).engine(replay().call_tools()), ask()).await.unwrap(), recorded);
    let differs = told(changed(only(Caller).engine(replay().call_tools())), ask()).await;
    assert_fails(differs, "the tool `reading` gave a result that");
}

#[tokio::test(start_paused = true)]
async fn a_replay_never_makes_public_what_came_from_restricted_outputs() {
    #[workflow(inputs(Text), agents(look_up), outputs(Word))]
    struct Salaries;
    #[agent(consumes(Order), publishes(Note), tools(Salaries), labels("staff"))]
    struct Clerk;

    async fn visibility(engine: impl Engine) -> flock::Result<Visibility> {
        let flock = only(Clerk).engine(engine).build().await?;
        flock.publish(order("salaries", json!({ "value": "a clerk" }))).await?;
        flock.run_until_idle().await?;
        Ok(flock.get_by_type::<Note>().await?[0].visibility().clone())
    }
    let file = NamedTempFile::new().unwrap();
    let staff = Visibility::labelled(["staff"]);
    assert_eq!(visibility(Recorder::create(&file, obeys).unwrap()).await.unwrap(), staff);
    assert_fails(visibility(Replay::open(&file).unwrap()).await, "replay it with `call_tools()`");
    assert_eq!(visibility(Replay::open(&file).unwrap().call_tools()).await.unwrap(), staff);
}

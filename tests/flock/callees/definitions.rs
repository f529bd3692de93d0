//! Definitions that use other definitions, and registered workflows.

use flock::store::Query;
use flock::{BoxError, Definition, Registry};
use serde_json::{Value, json};

use super::*;

const DOUBLING: &str = "
description = 'Doubles a number.'
inputs = 'Small'
outputs = 'Large'
types = { Small = 'n: int', Large = 'n: int' }
agents.doubler = { consumes = 'Small', publishes = 'Large' }
";

/// Doubles the `n` of its input, or has its first tool do that.
async fn doubles(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let input = request.artifacts()[0].to_json()?;
    let output = match request.tools().await?.first() {
        Some(tool) => {
            let result = tool.call(request.ctx(), input).await?;
            json!({ "text": format!("{}: {} {result}", tool.name(), tool.description()) })
        }
        None => json!({ "n": input["n"].as_i64().ok_or("no number")? * 2 }),
    };
    Ok(EngineReply::new().with_json(&request.contract().outputs()[0], &output)?)
}

/// Loads the first of these files. Errors name them without their folder.
fn load(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<FlockBuilder, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name.as_ref());
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text.as_ref()).unwrap();
    }
    let definition = Definition::open(folder.path().join(files[0].0.as_ref())).unwrap();
    let builder = definition.builder(&Registry::new().workflow(Reading));
    builder.map_err(|error| error.to_string().replace(&format!("{}/", folder.path().display()), ""))
}

/// The one problem of these files.
#[track_caller]
fn problem(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    let error = load(files).unwrap_err();
    assert_eq!(error.lines().count(), 2, "{error}");
    error.split_once("  - ").unwrap().1.to_owned()
}

/// A definition whose one agent has `body` as its workflow, and these further keys.
fn using(body: &str, keys: &str) -> String {
    let agent = format!("[agents.user]\nconsumes = 'Small'\npublishes = 'Large'\nworkflow = '{body}'\n{keys}");
    format!("inputs = 'Small'\noutputs = 'Large'\n{agent}")
}

async fn outputs(builder: FlockBuilder, (input, value): (&str, Value), output: &str) -> Value {
    let flock = builder.engine(doubles).build().await.unwrap();
    flock.publish_json(input, value).await.unwrap();
    flock.run_until_idle().await.unwrap();
    flock.query(Query::new().type_name(output)).await.unwrap().iter().map(|it| it.to_json().unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_body_is_a_file_relative_to_the_one_that_names_it_and_brings_its_types() {
    let (outer, middle) = (using("parts/middle.toml", "delegates = true"), using("../Doubling.TOML", ""));
    let builder =
        load(&[("outer.toml", &*outer), ("parts/middle.toml", &middle), ("Doubling.TOML", DOUBLING)]).unwrap();
    assert_eq!(outputs(builder, ("Small", json!({ "n": 4 })), "Large").await, json!([{ "n": 8 }]));
}

#[tokio::test(start_paused = true)]
async fn a_file_can_be_a_tool_and_a_fallback() {
    let outer = "
        types.Said = 'text'
        agents.asker = { consumes = 'Small', publishes = 'Said', tools = 'Doubling.toml' }
        agents.unlucky = { consumes = 'Small', publishes = 'Large', tools = 'Doubling.toml', fallback.workflow = 'Doubling.toml' }
    ";
    let builder = || load(&[("outer.toml", outer), ("Doubling.toml", DOUBLING)]).unwrap();
    let said = json!([{ "text": r#"doubling: Doubles a number. {"Large":[{"n":8}]}"# }]);
    assert_eq!(outputs(builder(), ("Small", json!({ "n": 4 })), "Said").await, said);
    assert_eq!(outputs(builder(), ("Small", json!({ "n": 4 })), "Large").await, json!([{ "n": 8 }]));
}

#[tokio::test(start_paused = true)]
async fn a_registered_workflow_can_be_a_body_and_a_tool() {
    let outer = "
        types = { Ask = 'value', Said = 'text' }
        agents.reader = { consumes = 'Text', publishes = { type = 'Word', fan_out.min = 0 }, workflow = 'Reading' }
        agents.asker = { consumes = 'Ask', publishes = 'Said', tools = ['Reading'] }
    ";
    let builder = || load(&[("outer.toml", outer)]).unwrap();
    assert_eq!(outputs(builder(), ("Text", json!("a b")), "Word").await, json!(["a", "b"]));
    let said = outputs(builder(), ("Ask", json!({ "value": "a" })), "Said").await;
    assert!(said[0]["text"].as_str().unwrap().ends_with(r#"{"Word":["a"],"Shout":[]}"#), "{said}");
}

#[test]
fn a_file_that_leads_back_to_itself_is_refused_with_the_chain() {
    assert_eq!(
        problem(&[("a.toml", using("a.toml", ""))]),
        "a.toml:6: agents.user.workflow: a workflow cannot contain itself: a.toml -> a.toml"
    );
    let by_tool = "inputs = 'Small'\nagents.user = { consumes = 'Small', tools = ['../b.toml'] }".to_owned();
    assert_eq!(
        problem(&[("a.toml", using("b.toml", "")), ("b.toml", using("in/c.toml", "")), ("in/c.toml", by_tool)]),
        "in/c.toml:2: agents.user.tools: a workflow cannot contain itself: b.toml -> in/c.toml -> in/../b.toml"
    );
}

#[tokio::test(start_paused = true)]
async fn depth_and_size_are_limited() {
    let chain = |depth: usize, keys: fn(&str) -> String| {
        let file = |level: usize| {
            let next = format!("{}.toml", level + 1);
            (format!("{level}.toml"), if level == depth { DOUBLING.to_owned() } else { using(&next, &keys(&next)) })
        };
        Vec::from_iter((0..=depth).map(file))
    };
    let deepest = load(&chain(16, |_| String::new())).unwrap();
    assert_eq!(outputs(deepest, ("Small", json!({ "n": 1 })), "Large").await, json!([{ "n": 2 }]));
    assert!(problem(&chain(17, |_| String::new())).ends_with("workflows may be nested 16 deep"));
    let twice = chain(16, |next| format!("fallback.workflow = '{next}'"));
    assert!(problem(&twice).ends_with("the inner workflows have more than 10000 agents in all"));
}

#[test]
fn types_of_one_name_must_be_alike() {
    let declaring = |small: &str| using("a.toml", &format!("[types]\nSmall = '{small}'"));
    assert!(load(&[("outer.toml", &*declaring("n:int")), ("a.toml", DOUBLING)]).is_ok());
    assert_eq!(
        problem(&[("outer.toml", &*declaring("n: float")), ("a.toml", DOUBLING)]),
        "outer.toml:8: types.Small: a.toml declares this type differently: remove it here to use that one, or rename it"
    );
    let (both, other) = (using("a.toml", "fallback.workflow = 'b.toml'"), DOUBLING.replacen("n: int", "m: int", 1));
    let differing = problem(&[("outer.toml", &*both), ("a.toml", DOUBLING), ("b.toml", &other)]);
    assert!(differing.contains("a.toml and b.toml declare the type `Small` differently"), "{differing}");
}

#[tokio::test]
async fn an_inner_file_brings_its_skills_unless_another_has_the_name() {
    let skill = |text: &str| format!("---\nname: sums\ndescription: How to double.\n---\n{text}");
    let inner = format!("skills = 'skills'\n{}", DOUBLING.replace("publishes", "skills = 'sums', publishes"));
    let files = |outer: String, own_skill: &str| {
        let inner = [("in/a.toml", inner.clone()), ("in/skills/sums/SKILL.md", skill("Add it to itself."))];
        [[("outer.toml", outer), ("own/sums/SKILL.md", skill(own_skill))], inner].concat()
    };
    let with_own = || format!("skills = 'own'\n{}", using("in/a.toml", ""));
    load(&files(using("in/a.toml", ""), "")).unwrap().engine(doubles).build().await.unwrap();
    assert!(load(&files(with_own(), "Add it to itself.")).is_ok());
    assert!(problem(&files(with_own(), "Guess.")).ends_with("has another skill named `sums`: rename one"));
}

#[test]
fn one_mistake_is_one_problem_with_its_file_and_line() {
    let plain = using("a.toml", "");
    let without_ends = DOUBLING.replace("inputs = 'Small'\noutputs = 'Large'", "");
    let typed = |agent: &str| format!("types = {{ Small = 'n', Large = 'n' }}\nagents.user = {{ {agent} }}");
    for (outer, inner, expected) in [
        (
            &*plain,
            &*DOUBLING.replace("publishes", "modl = 'm', publishes"),
            "a.toml:6: agents.doubler.modl: there is no",
        ),
        (&plain, "inputs = [", "a.toml:1: "),
        (&plain, &without_ends, "a definition that another one uses needs `inputs`"),
        (&plain, &format!("components = []\n{DOUBLING}"), "a.toml:1: components: these serve the whole flock"),
        (&using("b.toml", ""), DOUBLING, "outer.toml:6: agents.user.workflow: cannot read b.toml: "),
        (
            &using("a.toml", "model = 'm'"),
            DOUBLING,
            "outer.toml:7: agents.user.model: the `workflow` does all the work",
        ),
        (&using("a.toml", "best_of = 3"), DOUBLING, "agents.user.best_of: a run with `best_of` cannot wait"),
        (&typed("consumes = 'Small', delegates = true"), "", "agents.user.delegates: this lets an inner workflow read"),
        (&typed("consumes = 'Small', workflow = 'Readng'"), "", "did you mean `Reading`?"),
        (&typed("consumes = 'Small', workflow = 1"), "", "agents.user.workflow: expected text"),
        (&typed("schedule.every = '1h', workflow = 'Reading'"), "", "a schedule has no inputs"),
        (&typed("consumes = 'Text', publishes = 'Large', workflow = 'Reading'"), "", "`Large`"),
    ] {
        let problem = problem(&[("outer.toml", outer), ("a.toml", inner)]);
        assert!(problem.contains(expected), "{problem}");
    }
}

//! Examples in a definition.

use flock::prelude::*;
use flock::{Decision, Definition, Registry};
use serde_json::json;

use super::Asked;

#[decision]
struct Urgent;

#[decision]
enum Route {
    Billing,
    TechSupport,
}

#[decision(checklist)]
enum Facts {
    Device,
    Order,
}

fn load(agent: &str) -> flock::Result<flock::FlockBuilder> {
    let types = "[types]\nTicket = 'text'\nUser = 'name'\nTriage = 'urgency: int, note: Optional[str]'";
    let registry = Registry::new().flock_type::<Decision<Route>>().flock_type::<Decision<Urgent>>();
    let registry = registry.engine("broken", |_: EngineRequest| async { Err::<EngineReply, _>("down") });
    let definition = Definition::from_toml(&format!("{types}\n[agents.sorter]\n{agent}"))?;
    definition.builder(&registry.flock_type::<Decision<Facts>>())
}

#[tokio::test]
async fn they_are_values_lists_labels_or_tables_of_those_by_type() {
    for (agent, shown) in [
        (
            "consumes = 'Ticket'\npublishes = 'Triage'\n\
             [[agents.sorter.examples]]\ninput.text = 'a'\noutput = { urgency = 1, note = 'n' }",
            "{text:a} -> {urgency:1,note:n}",
        ),
        (
            "consumes = ['Ticket', 'User']\npublishes = { type = 'Triage', fan_out = { min = 0 } }\n\
             examples = [{ input = { User.name = 'u', Ticket.text = 'a' }, output = [] }]",
            "{text:a} {name:u} -> ",
        ),
        (
            "consumes = 'Ticket'\ndecides = ['Route', 'Urgent', 'Facts']\n[[agents.sorter.examples]]\n\
             input.text = 'a'\noutput = { Urgent = false, Route = 'tech_support', Facts = ['order', 'device'] }",
            "{text:a} -> tech_support no passed",
        ),
    ] {
        let asked = Asked::default();
        let flock = load(agent).unwrap().engine(asked.engine()).decision_model(asked.engine()).build().await.unwrap();
        flock.publish_json("Ticket", json!({ "text": "x" })).correlation_id("c").await.unwrap();
        if agent.contains("User") {
            flock.publish_json("User", json!({ "name": "x" })).correlation_id("c").await.unwrap();
        }
        flock.run_until_idle().await.unwrap();
        assert_eq!(asked.examples(), [[shown]]);
    }
}

#[tokio::test]
async fn the_table_of_a_fallback_has_the_examples_of_its_agent() {
    let agent = "consumes = 'Ticket'\npublishes = 'Triage'\nengine = 'broken'\nfallback.model = 'other'\n\
                 examples = [{ input.text = 'a', output = { urgency = 1, note = 'n' } }]";
    let asked = Asked::default();
    let flock = load(agent).unwrap().engine(asked.engine()).build().await.unwrap();
    flock.publish_json("Ticket", json!({ "text": "x" })).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(asked.examples(), [["{text:a} -> {urgency:1,note:n}"]]);
}

#[test]
fn a_mistake_is_one_problem_with_its_line() {
    const ONE: &str = "consumes = 'Ticket'\npublishes = 'Triage'";
    const TWO: &str = "consumes = ['Ticket', 'User']\npublishes = 'Triage'";
    for (agent, example, problem) in [
        (ONE, "input.text = 'a'", "an `input` and an `output`"),
        (ONE, "input.text = 'a', output.urgency = 'high'", "output: invalid Triage: `urgency`"),
        (ONE, "input.text = 'a', output = { urgency = 1, notes = 'n' }", "`notes`: would be lost"),
        (TWO, "input.Ticket.text = 'a', output.urgency = 1", "input: the agent never runs on these"),
        (TWO, "input = { Ticket.text = 'a', Usr.name = 'u' }, output.urgency = 1", "did you mean `User`?"),
        ("consumes = 'Ticket'\ndecides = 'Route'", "input.text = 'a', output = 'biling'", "did you mean `billing`?"),
        ("consumes = 'Ticket'\ndecides = 'Urgent'", "input.text = 'a', output = 'yes'", "expected true or false"),
        ("consumes = 'Ticket'\nretries = 1", "input.text = 'a', output = 1", "the agent has none"),
        (
            "consumes = 'Ticket'\npublishes = { type = 'Triage', fan_out = 2 }",
            "input.text = 'a', output = [{ urgency = 1 }]",
            "it has 1 of Triage, and must have exactly 2",
        ),
    ] {
        let Err(flock::Error::Build(problems)) = load(&format!("{agent}\nexamples = [{{ {example} }}]")) else {
            panic!("{example} was accepted");
        };
        let [only] = &problems[..] else { panic!("{problems:?}") };
        assert!(only.starts_with("line 8: agents.sorter.examples") && only.contains(problem), "{only}");
    }
}

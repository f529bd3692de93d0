//! An input's declared visibility, and the list of releases.

use flock::prelude::*;
use flock::store::Query;
use flock::testing::Invented;
use flock::{Definition, Registry};

use crate::scene::*;

#[agent(consumes(A), publishes(B), labels("care"))]
struct Nurse;

#[agent(consumes(B), publishes(C, visibility = Public), publishes(D, visibility = After("1h")), labels("care"))]
struct Statistics;

#[workflow(inputs(A = Labelled("care")), agents(Nurse, Statistics), outputs(C))]
struct Clinic;

fn care() -> Visibility {
    Visibility::labelled(["care"])
}

#[tokio::test]
async fn every_way_in_has_the_declared_visibility_and_can_only_narrow_it() {
    let flock = Clinic::builder().engine(Invented::new(0)).build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    flock.publish(a(0)).visibility(Visibility::Public).await.unwrap();
    flock.publish_many([a(0)]).await.unwrap();
    flock.publish_json("A", serde_json::json!({ "k": 0, "v": 0 })).await.unwrap();
    flock.invoke(Nurse, a(0)).publish_outputs(true).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let count = flock.get_by_type::<C>().await.unwrap().remove(0);
    assert_eq!(*count.visibility(), Visibility::Public);
    flock.publish(a(0)).reply_to(count.id()).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let restricted = flock.query(Query::new().of::<A>().of::<B>()).await.unwrap();
    assert_eq!(Vec::from_iter(restricted.iter().map(|it| it.visibility().clone())), vec![care(); 11]);

    let narrowed = flock.publish(a(0)).visibility(Visibility::tenant("acme")).await.unwrap();
    assert_eq!(*narrowed.visibility(), Visibility::All(vec![care(), Visibility::tenant("acme")]));
}

#[test]
fn the_graph_shows_the_input_and_lists_each_release() {
    let graph = Clinic::graph();
    assert_eq!(graph.releases(), ["statistics releases C: public"]);
    let drawn = graph.to_mermaid();
    assert!(drawn.contains("A<br>input<br>labelled care") && drawn.contains("|\"release, public\"|"), "{drawn}");
}

#[tokio::test]
async fn build_checks_an_agent_that_is_added_to_a_workflow() {
    #[agent(consumes(B))]
    async fn marketing(_: &B) {}
    let error = Clinic::builder().agent(marketing).engine(Invented::new(0)).build().await.unwrap_err();
    assert!(error.to_string().contains("A -> `nurse` -> B -> `marketing`"), "{error}");
}

#[tokio::test]
async fn a_definition_keeps_the_declaration_and_gets_the_same_check() {
    let registry = Registry::new().agent(Nurse).agent(Statistics);
    let flock = Clinic::builder().engine(Invented::new(0)).build().await.unwrap();
    let toml = flock.definition().to_toml().unwrap();
    let load = |toml: &str| Definition::from_toml(toml).unwrap().builder(&registry);

    let copy = load(&toml).unwrap().engine(Invented::new(0)).build().await.unwrap();
    assert_eq!(*copy.publish(a(0)).await.unwrap().visibility(), care());

    let error = load(&format!("{toml}\n[agents.marketing]\nconsumes = \"B\"")).unwrap_err().to_string();
    let line = format!("line {}: agents.marketing: agent `marketing` consumes `B`", toml.lines().count() + 2);
    assert!(error.contains(&line) && error.contains("the input `A` is `Labelled(\"care\")`"), "{error}");

    for (input, cause) in [
        (r#"{ type = "A", visibility = "inherit" }"#, "no choice `inherit`"),
        (r#"{ visibility = "public" }"#, "needs a `type`"),
        (r#"{ type = "A", visibility = { labelled = [] } }"#, "the list is empty"),
        (r#"{ type = "A", visiblity = "public" }"#, "did you mean `visibility`"),
    ] {
        let error =
            load(&format!("inputs = [{input}]\n[agents.nurse]\nregistered = \"nurse\"")).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

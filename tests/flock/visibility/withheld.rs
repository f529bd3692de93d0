//! An artifact that none of its consumers may see is reported.

use flock::prelude::*;
use flock::store::MemoryBackend;
use flock::{Decision, FlockBuilder, Withheld};

use crate::scene::*;

/// `mailer` lacks `per_tenant`.
pub(crate) fn forgetful() -> FlockBuilder {
    agents!(
        Desk(consumes(A), publishes(B), publishes(C), per_tenant)
        Mailer(consumes(B))
        Archive(consumes(B, from(external)), per_tenant)
    )
}

fn summary(withheld: &[Withheld]) -> Vec<String> {
    withheld
        .iter()
        .map(|it| format!("{} of {} from {}", it.type_name(), it.produced_by(), it.consumers().join(" ")))
        .collect()
}

pub(crate) async fn check_reports(scene: &Scene) {
    let flock = &scene.flock;
    flock.publish(a(0)).correlation_id("open").await.unwrap();
    flock.publish(a(0)).correlation_id("labelled").visibility(Visibility::labelled(["top"])).await.unwrap();
    flock.publish(a(0)).correlation_id("acme").visibility(Visibility::tenant("acme")).await.unwrap();
    let report = scene.idle().await;
    assert_eq!(summary(report.withheld()), ["A of external from desk", "B of desk from mailer"]);
    let id = report.withheld()[1].artifact();
    assert!(report.to_string().ends_with(&format!("B {id} of desk is withheld from mailer: it is for tenant acme")));
    assert!(flock.explain("mailer", id).await.unwrap().is_withheld());
    assert!(scene.idle().await.withheld().is_empty(), "a report has what is new");

    for (cascade, expected) in [("open", &[][..]), ("acme", &["B of desk from mailer"])] {
        assert_eq!(summary(flock.wait(cascade).await.unwrap().withheld()), expected);
        assert_eq!(summary(flock.status(cascade).await.unwrap().withheld()), expected);
    }
}

#[tokio::test]
async fn it_is_in_the_report_the_status_and_the_explanation_and_outlasts_a_restart() {
    check_reports(&Scene::new(forgetful()).await).await;

    let backend = MemoryBackend::new();
    check_reports(&Scene::new(forgetful().store(backend.clone())).await).await;
    let later = Scene::new(forgetful().store(backend)).await;
    assert_eq!(summary(later.flock.wait("acme").await.unwrap().withheld()), ["B of desk from mailer"]);
}

#[tokio::test(start_paused = true)]
async fn what_one_consumer_may_see_is_not_withheld_even_if_it_refuses_or_must_wait() {
    let scene = Scene::new(agents!(Picky(consumes(A, where = |it| it.v > 0)) Other(consumes(A)))).await;
    let private = Visibility::private(["picky"]);
    let refused = scene.flock.publish(a(0)).visibility(private.clone()).await.unwrap();
    scene.flock.publish(a(1)).visibility(Visibility::after(std::time::Duration::from_secs(9), private)).await.unwrap();
    assert!(scene.idle().await.withheld().is_empty());
    assert!(!scene.flock.explain("other", refused.id()).await.unwrap().is_withheld());
}

#[tokio::test]
async fn an_answer_is_withheld_from_the_gate_that_waits_for_it() {
    /// Is it urgent?
    #[decision]
    struct Urgent;
    #[agent(consumes(A, B), decides(Urgent), labels("top"))]
    async fn judge(_: &A, _: &B) -> Decision<Urgent> {
        Decision::new([(Urgent::YES, 1.0)])
    }

    let scene = Scene::new(agents!(Pager(consumes(A, when(Urgent::YES)))).agent(judge)).await;
    scene.publish("a1@w").await;
    scene.flock.publish(b(0)).correlation_id("w").visibility(Visibility::labelled(["top"])).await.unwrap();
    let report = scene.idle().await;
    assert_eq!(summary(report.withheld()), ["Urgent of judge from pager"]);
    let explanation = scene.flock.explain("pager", report.withheld()[0].artifact()).await.unwrap();
    assert_eq!(explanation.to_string(), "pager may not see this Urgent, which is labelled top");
}

//! Rust that macros tend to get wrong.
#![deny(warnings)]

use flock::prelude::*;

use crate::outputs;

#[flock_type]
struct Visit(u32);

#[flock_type]
struct Report(u32);

#[agent(consumes(Visit), publishes(Report))]
async fn lab(visit: &Visit) -> Report {
    Report(visit.0 + 1)
}

#[tokio::test]
async fn a_fn_agent_stays_a_fn_and_captures_no_binding() {
    let lab = lab(&Visit(1)).await;
    assert_eq!(lab.0, 2);
}

#[tokio::test]
async fn raw_identifiers_lose_their_prefix() {
    #[flock_type]
    struct r#Match {
        #[flock(range(max = 9))]
        r#type: u32,
    }

    #[agent(consumes(r#Match, Match, join(by = r#type)), publishes(Report))]
    async fn r#loop(r#in: [r#Match; 2]) -> Report {
        Report(r#in[0].r#type + r#in[1].r#type)
    }

    #[workflow(inputs(r#Match), agents(r#loop))]
    struct r#Move;

    let flock = Move::builder().build().await.unwrap();
    flock.publish_many([Match { r#type: 4 }, Match { r#type: 4 }]).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let reports = flock.get_by_type::<Report>().await.unwrap();
    assert_eq!((Match::NAME, reports[0].produced_by(), reports[0].0), ("Match", "loop", 8));
    let error = flock.publish(Match { r#type: 10 }).await.unwrap_err().to_string();
    assert!(error.contains("type") && !error.contains("r#"), "{error}");
}

#[tokio::test]
async fn cfg_removes_a_field_with_its_rules() {
    #[flock_type]
    struct Form {
        #[cfg(test)]
        #[flock(range(max = 9))]
        size: u32,
        #[cfg(not(test))]
        #[flock(length(max = 1), validate = missing)]
        size: Missing,
    }

    let flock = Flock::builder().build().await.unwrap();
    assert_eq!(flock.publish(Form { size: 9 }).await.unwrap().size, 9);
    assert!(flock.publish(Form { size: 10 }).await.is_err());
}

#[tokio::test]
async fn cfg_chooses_between_two_versions_of_an_agent() {
    #[agent(consumes(Visit), publishes(Report))]
    #[cfg(test)]
    async fn nurse(visit: Visit) -> Report {
        Report(visit.0)
    }

    #[agent(consumes(Missing))]
    #[cfg(not(test))]
    async fn nurse(_: Missing) {}

    let reports: Vec<Artifact<Report>> = outputs(Flock::builder().agent(nurse), Visit(3)).await;
    assert_eq!(reports[0].0, 3);
}

#[tokio::test]
async fn macro_rules_may_write_types_agents_and_workflows() {
    macro_rules! stage {
        ($agent:ident: $input:ty => $output:ident, $passes:expr, $copies:expr, $timeout:literal, |$it:ident| $body:expr) => {
            #[flock_type]
            struct $output(#[flock(range(min = $copies))] u32);

            #[agent(consumes($input, where = $passes), publishes($output, fan_out = $copies), timeout = $timeout)]
            async fn $agent($it: &$input) -> Vec<$output> {
                vec![$output($body); $copies]
            }
        };
    }
    macro_rules! chain {
        ($name:ident: $input:ty, $($agent:path),*) => {
            #[workflow(inputs($input), agents($($agent),*))]
            struct $name;
        };
    }
    stage!(doubler: Visit => Doubled, |visit| visit.0 > 0, 1, "1s", |visit| visit.0 * 2);
    stage!(squarer: Doubled => Squared, |doubled: &Doubled| doubled.0 > 1, 2, "1m", |it| it.0 * it.0);
    chain!(Sums: Visit, doubler, squarer);

    let squares: Vec<Artifact<Squared>> = outputs(Sums::builder(), Visit(3)).await;
    assert_eq!(squares.iter().map(|square| square.0).collect::<Vec<_>>(), [36, 36]);
}

#[tokio::test]
async fn parameters_may_be_patterns_and_the_return_type_an_alias() {
    type Outcome = Result<Option<Report>, String>;

    #[agent(consumes(Visit), publishes(Report))]
    async fn triage(Visit(mut days): Visit, _: Ctx) -> Outcome {
        days += 1;
        Ok(Some(Report(days)))
    }

    let flock = Flock::builder().build().await.unwrap();
    assert_eq!(flock.invoke(triage, Visit(1)).await.unwrap().unwrap().0, 2);
}

#[tokio::test]
async fn the_names_of_the_standard_prelude_may_be_taken() {
    #[expect(dead_code, reason = "they only shadow")]
    mod shadowed {
        struct Box;
        struct Default;
        struct Future;
        struct Option;
        struct Result;
        struct Vec;

        #[flock::flock_type]
        pub(super) struct Input(pub(super) u32);

        #[flock::flock_type]
        pub(super) struct Output(pub(super) u32);

        #[flock::agent(consumes(Input), publishes(Output), timeout = "1s")]
        async fn ctx(value: &Input) -> Output {
            Output(value.0)
        }

        #[flock::workflow(inputs(Input), agents(ctx))]
        pub(super) struct Workflow;
    }

    let copies: Vec<Artifact<shadowed::Output>> = outputs(shadowed::Workflow::builder(), shadowed::Input(5)).await;
    assert_eq!(copies[0].0, 5);
}

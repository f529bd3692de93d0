//! A question or an answer never passes for a result.

use flock::application::{Application, Cause, Outcome, Response};
use flock::{Error, Until};
use tokio::time::{Instant, sleep};

use super::*;

/// A claim of 0 waits a minute at most.
#[agent(consumes(Claim), publishes(Offer), asks(Offer -> Verdict))]
async fn haggle(claim: &Claim, ctx: Ctx) -> flock::Result<Offer> {
    let limit = if claim.0 == 0 { HOUR / 60 } else { HOUR };
    let verdict = ctx.ask(Offer(999)).within(limit).await?;
    Ok(Offer(verdict.map_or(0, |_| claim.0)))
}

#[workflow(inputs(Claim), agents(haggle), outputs(Offer))]
struct Haggling;

async fn end_of(mut response: Response) -> (Vec<u32>, Outcome) {
    let mut offers = Vec::new();
    while let Some(output) = response.next().await {
        offers.push(output.parse::<Offer>().unwrap().0);
    }
    (offers, response.outcome().await)
}

#[tokio::test(start_paused = true)]
async fn a_request_waits_for_its_answer_and_gets_only_the_output() {
    let application = Application::builder(Haggling::builder()).build().await.unwrap();
    let flock = application.flock();
    let response = application.start(Claim(7)).await.unwrap();
    sleep(Duration::from_secs(61)).await;
    flock.answer(flock.inbox().await.unwrap()[0].id(), Verdict(true)).await.unwrap();
    let answered_at = Instant::now();
    assert_eq!(end_of(response).await, (vec![7], Outcome::Succeeded));
    assert_eq!(answered_at.elapsed(), Duration::ZERO);

    assert_eq!(end_of(application.start(Claim(0)).await.unwrap()).await, (vec![0], Outcome::Succeeded));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_nobody_answers_says_so_and_takes_its_question_back() {
    let application = Application::builder(Haggling::builder()).build().await.unwrap();
    let ended = end_of(application.start(Claim(7)).await.unwrap()).await;
    assert_eq!(ended, (vec![], Outcome::Failed(Cause::Unanswered)));
    assert!(application.flock().inbox().await.unwrap().is_empty());

    let response = application.start(Claim(7)).await.unwrap();
    sleep(Duration::from_secs(1)).await;
    application.flock().cancel(response.correlation_id()).await.unwrap();
    assert_eq!(end_of(response).await, (vec![], Outcome::Cancelled));
}

#[tokio::test(start_paused = true)]
async fn a_condition_counts_an_answer_only_if_its_type_serves_nothing_else() {
    let flock = Flock::builder().agent(haggle).build().await.unwrap();
    flock.publish(Claim(7)).await.unwrap();
    let early = flock.run_until(Until::exists::<Offer>(), HOUR / 2).await;
    assert!(matches!(early, Err(Error::TimedOut(_))), "{early:?}");
    flock.answer(only_question(&flock).await.id(), Verdict(true)).await.unwrap();
    flock.run_until(Until::exists::<Offer>().and(Until::exists::<Verdict>()), HOUR).await.unwrap();
}

#[tokio::test]
async fn the_tags_of_questions_are_the_flocks_own() {
    #[agent(consumes(Claim), publishes(Offer, tags("flock:question")))]
    async fn pretender(claim: &Claim) -> Offer {
        Offer(claim.0)
    }

    let error = Flock::builder().agent(pretender).build().await.unwrap_err().to_string();
    assert!(error.contains("`pretender` cannot publish") && error.contains("reserved"), "{error}");
    let flock = Flock::builder().build().await.unwrap();
    assert!(matches!(flock.publish(Claim(0)).tags(["flock:answer"]).await, Err(Error::Refused(_))));
}

//! A request gets the usage, the questions and the principal of its inner workflows, and not their outputs.

use flock::application::{Application, Cause, Outcome, Response};

use super::*;

async fn finish(response: &mut Response) -> (Vec<u32>, Outcome) {
    let mut prices = Vec::new();
    while let Some(output) = response.next().await {
        prices.push(output.downcast::<Price>().unwrap().0);
    }
    (prices, response.outcome().await)
}

#[tokio::test(start_paused = true)]
async fn a_request_has_one_output_all_usage_and_only_the_failures_that_reach_it() {
    let mall = Application::builder(Mall::builder().engine(Model::default())).build().await.unwrap();
    for (items, price) in [(2, 201), (13, 0)] {
        let mut response = mall.start(Order(items)).await.unwrap();
        assert_eq!(finish(&mut response).await, (vec![price], Outcome::Succeeded));
        assert_eq!(response.usage().unwrap().calls(), 1);
    }
    let shop = Application::builder(Shop::builder().engine(Model::default())).build().await.unwrap();
    assert_eq!(finish(&mut shop.start(Order(13)).await.unwrap()).await, (vec![], Outcome::Failed(Cause::AgentFailed)));
}

#[tokio::test(start_paused = true)]
async fn a_request_waits_for_a_question_inside_and_goes_on_at_once() {
    let mall = Application::builder(Mall::builder().engine(Model::default())).build().await.unwrap();
    let mut response = mall.start(Order(7)).await.unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    let [question] = mall.flock().inbox().await.unwrap().try_into().unwrap();
    let answered_at = tokio::time::Instant::now();
    mall.flock().answer(question.id(), Verdict(true)).await.unwrap();
    assert_eq!(finish(&mut response).await, (vec![701], Outcome::Succeeded));
    assert_eq!(answered_at.elapsed(), Duration::ZERO);

    let mut ignored = mall.start(Order(7)).await.unwrap();
    assert_eq!(finish(&mut ignored).await, (vec![], Outcome::Failed(Cause::Unanswered)));
    assert!(mall.flock().inbox().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_inner_agent_serves_the_principal_of_the_request() {
    #[agent(consumes(Order), publishes(Price), per_tenant)]
    async fn rate(_: &Order, ctx: Ctx) -> Price {
        Price(ctx.tenant().map_or(0, str::len) as u32)
    }

    #[workflow(inputs(Order), agents(rate), outputs(Price))]
    struct Rating;

    #[agent(consumes(Order), publishes(Price), workflow = Rating, per_tenant)]
    struct Rater;

    #[workflow(inputs(Order), agents(Rater), outputs(Price))]
    struct Rates;

    let rates = Application::builder(Rates::builder()).build().await.unwrap();
    let mut response = rates.start(Order(1)).principal("acme").await.unwrap();
    assert_eq!(finish(&mut response).await, (vec![4], Outcome::Succeeded));
}

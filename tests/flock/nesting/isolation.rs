//! An inner workflow behaves as it does alone, and no use of it sees another's work or its caller's.

use flock::Visibility;

use super::*;

#[tokio::test(start_paused = true)]
async fn inner_artifacts_trigger_no_outer_agent_and_stay_out_of_queries() {
    #[agent(consumes(Net))]
    async fn spy(_net: &Net, effects: State<Effects>) {
        effects.add("spy");
    }

    on_both_stores(
        || Flock::builder().agent(Pricer).agent(spy),
        async |site| {
            site.order(1).await;
            site.flock.publish(Tax(7)).correlation_id("c").await.unwrap();
            site.flock.wait("c").await.unwrap();
            assert_eq!((site.effects.list(), site.all::<Price>().await), (vec!["net 1".to_owned()], vec![Price(101)]));
            let count = async |query| site.flock.query(query).await.unwrap().len();
            assert_eq!([count(Query::new()).await, count(Query::new().with_inner()).await], [3, 7]);
            assert_eq!(count(Query::new().produced_by("pricer")).await, 1);

            let inner = site.flock.query(Query::new().produced_by("pricer/net")).await.unwrap().remove(0);
            let into_call = site.flock.publish(Tax(1)).correlation_id(inner.correlation_id()).await;
            for refused in [into_call, site.flock.publish(Tax(1)).reply_to(inner.id()).await] {
                assert!(refused.unwrap_err().to_string().contains("takes no publishes"));
            }
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn joins_and_batches_inside_stay_within_one_call() {
    #[agent(consumes(Order), publishes(Net, fan_out = 3))]
    async fn split(order: &Order) -> Vec<Net> {
        vec![Net(order.0); 3]
    }
    #[agent(consumes(Net, batch(size = 100)), publishes(Tax))]
    async fn add_up(nets: Vec<&Net>) -> Tax {
        Tax(nets.iter().map(|it| it.0).sum())
    }
    #[agent(consumes(Order, Tax, scope = global), publishes(Price))]
    async fn label(order: &Order, total: &Tax) -> Price {
        Price(1000 * order.0 + total.0)
    }
    #[workflow(inputs(Order), agents(split, add_up, label), outputs(Price))]
    struct Bulk;
    #[agent(consumes(Order), publishes(Price), workflow = Bulk)]
    struct BulkPricer;

    on_both_stores(
        || Flock::builder().agent(BulkPricer),
        async |site| {
            site.flock.publish_many((1..=3).map(Order)).correlation_id("c").await.unwrap();
            site.flock.wait("c").await.unwrap();
            let mut prices = site.all::<Price>().await;
            prices.sort_by_key(|price| price.0);
            assert_eq!(prices, [Price(1003), Price(2006), Price(3009)]);
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_inner_agent_reads_only_its_own_call_and_knows_agents_by_their_own_names() {
    #[agent(consumes(Net, from(external)), publishes(Tax, visibility = Private(look)))]
    async fn hide(amount: &Net) -> Tax {
        Tax(amount.0)
    }
    #[agent(consumes(Tax, from(hide)), publishes(Price, visibility = Public))]
    async fn look(_tax: &Tax, ctx: Ctx) -> flock::Result<Price> {
        assert!(ctx.ancestor::<Order>().await?.is_none() && ctx.ancestor::<Net>().await?.is_some());
        assert_eq!(ctx.query(Query::new().produced_by("hide")).await?.len(), 1);
        Ok(Price(ctx.query(Query::new()).await?.len() as u32))
    }
    #[workflow(inputs(Net), agents(hide, look), outputs(Price))]
    struct Looking;
    #[agent(consumes(Net), publishes(Price), workflow = Looking)]
    struct Looker;

    on_both_stores(
        || Flock::builder().agent(net).agent(Looker.named("a")).agent(Looker.named("b")),
        async |site| {
            site.order(1).await;
            site.flock.wait("c").await.unwrap();
            assert_eq!(site.all::<Price>().await, [Price(2), Price(2)]);
        },
    )
    .await;
}

mod vendor {
    use flock::prelude::*;

    use super::{Order, Price};

    /// It has the name of one of its user's types.
    #[flock_type]
    struct Net {
        text: String,
    }

    #[agent(consumes(Order), publishes(Net))]
    async fn write(order: &Order) -> Net {
        Net { text: order.0.to_string() }
    }

    #[agent(consumes(Net), publishes(Price))]
    async fn read(net: &Net) -> Price {
        tokio::time::sleep(super::HOUR).await;
        Price(net.text.parse().unwrap())
    }

    #[workflow(inputs(Order), agents(write, read), outputs(Price))]
    pub(super) struct Quoting;
}

#[tokio::test(start_paused = true)]
async fn an_inner_type_may_have_the_name_of_an_outer_one() {
    #[agent(consumes(Order), publishes(Price), workflow = vendor::Quoting)]
    struct Quoter;

    let builder = || Flock::builder().agent(net).agent(Quoter);
    let site = Site::durable(builder()).await;
    site.order(4).await;
    tokio::time::sleep(Duration::from_secs(10)).await;
    let site = site.restart(builder()).await;
    site.flock.wait("c").await.unwrap();
    assert_eq!((site.all::<Net>().await[0].0, site.all::<Price>().await), (400, vec![Price(4)]));
}

#[tokio::test(start_paused = true)]
async fn inner_agents_have_their_callers_rights_only_if_it_delegates() {
    #[agent(consumes(Order), publishes(Price), workflow = Pricing, per_tenant, labels("care"))]
    struct Strict;
    #[agent(consumes(Order), publishes(Price), workflow = Pricing, per_tenant, labels("care"), delegates)]
    struct Trusting;

    let private = Visibility::private(["strict", "trusting"]);
    for visibility in [Visibility::tenant("acme"), Visibility::labelled(["care"]), private] {
        on_both_stores(
            || Flock::builder().agent(Strict).agent(Trusting),
            async |site| {
                site.flock.publish(Order(1)).correlation_id("c").visibility(visibility.clone()).await.unwrap();
                let failure = site.failure().await;
                assert!(failure.starts_with("strict failed") && failure.contains("strict/net"), "{failure}");
                assert_eq!((site.effects.list().len(), site.all::<Price>().await), (1, vec![Price(101)]));
                let stored = site.flock.query(Query::new().with_inner()).await.unwrap();
                assert!(stored.iter().all(|artifact| *artifact.visibility() == visibility), "{stored:?}");
            },
        )
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_inner_error_that_the_caller_may_not_see_stays_hidden() {
    #[agent(consumes(Order), publishes(Net, visibility = Labelled("secret")))]
    async fn classify(order: &Order) -> Net {
        Net(order.0)
    }
    #[agent(consumes(Net), publishes(Price, visibility = Public), labels("secret"))]
    async fn blurt(_net: &Net) -> Result<Price, BoxError> {
        Err("the code is 4711".into())
    }
    #[workflow(inputs(Order), agents(classify, blurt), outputs(Price))]
    struct Secretive;
    #[agent(consumes(Order), publishes(Price), workflow = Secretive)]
    struct Outsider;

    on_both_stores(
        || Flock::builder().agent(Outsider),
        async |site| {
            site.order(1).await;
            let failure = site.failure().await;
            assert!(failure.contains("hidden") && !failure.contains("4711"), "{failure}");
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_call_of_a_batch_goes_on_until_all_its_members_are_cancelled() {
    #[agent(consumes(Order, batch(size = 2)), publishes(Price, fan_out = 2), workflow = Pricing)]
    struct Pairwise;

    for cancelled in [&["a"][..], &["a", "b"]] {
        let builder = || Flock::builder().agent(Pairwise);
        let site = Site::durable(builder()).await;
        site.flock.publish(Order(9)).correlation_id("a").await.unwrap();
        site.flock.publish(Order(8)).correlation_id("b").await.unwrap();
        tokio::time::sleep(Duration::from_secs(1)).await;
        let site = site.restart(builder()).await;
        for cascade in cancelled {
            site.flock.cancel(*cascade).await.unwrap();
        }
        site.flock.wait("b").await.unwrap();
        let expected = if cancelled.len() == 1 { vec![Price(909), Price(808)] } else { vec![] };
        assert_eq!(site.all::<Price>().await, expected);
        site.assert_nothing_is_left().await;
    }
}

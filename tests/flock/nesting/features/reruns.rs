//! To a rerun, a call is a part of its caller's run.

use super::*;

#[flock_type]
struct Receipt(u32);

#[agent(consumes(Price), publishes(Receipt))]
async fn clerk(price: &Price) -> Receipt {
    Receipt(price.0)
}

async fn on_both_stores(test: impl AsyncFn(&Flock, &Model)) {
    for is_durable in [false, true] {
        let model = Model::default();
        let builder = Flock::builder().agent(buyer).agent(clerk).engine(model.clone());
        let builder = if is_durable { builder.store(MemoryBackend::default()) } else { builder };
        test(&builder.build().await.unwrap(), &model).await;
    }
}

async fn receipt_of(flock: &Flock, rerun: flock::Rerun) -> u32 {
    let again = rerun.await.unwrap();
    assert!(flock.wait(&again).await.unwrap().waiting().is_empty());
    let [receipt] = flock.get_in_cascade::<Receipt>(again).await.unwrap().try_into().unwrap();
    receipt.0
}

#[tokio::test(start_paused = true)]
async fn a_caller_is_reused_without_a_call_unless_it_or_its_input_is_anew() {
    on_both_stores(async |flock, model| {
        for (items, price) in [(2, 201), (13, 0)] {
            let cascade = format!("of {items}");
            order(flock, items, &cascade).await;
            model.take_count();
            assert_eq!((receipt_of(flock, flock.rerun(&cascade).from(clerk)).await, model.take_count()), (price, 0));
            assert_eq!((receipt_of(flock, flock.rerun(&cascade).from(buyer)).await, model.take_count()), (price, 1));
            let input = flock.get_in_cascade::<Order>(&cascade).await.unwrap().remove(0);
            assert_eq!(receipt_of(flock, flock.rerun(&cascade).replace(input.id(), Order(3))).await, 301);
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_question_inside_is_asked_again_only_if_its_caller_executes() {
    on_both_stores(async |flock, _| {
        order(flock, 7, "c").await;
        flock.answer(flock.inbox().await.unwrap()[0].id(), Verdict(true)).await.unwrap();
        flock.wait("c").await.unwrap();
        assert_eq!(receipt_of(flock, flock.rerun("c").from(clerk)).await, 701);

        let again = flock.rerun("c").from(buyer).await.unwrap();
        flock.wait(&again).await.unwrap();
        assert_eq!(flock.inbox().correlation_id(again).await.unwrap().len(), 1);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_rerun_from_inside_is_refused_with_the_way_out() {
    on_both_stores(async |flock, _| {
        order(flock, 2, "c").await;
        let net = flock.query(Query::new().of::<Net>().with_inner()).await.unwrap().remove(0);
        for (rerun, way_out) in [
            (flock.rerun("c").from("buyer/Shop/pricer/guesser"), "as a whole; rerun from buyer"),
            (flock.rerun("c").from(Guesser), "as a whole; rerun from buyer"),
            (flock.rerun("c").replace(net.id(), Net(1)), "replace an input or an output of its caller"),
            (flock.rerun(net.correlation_id()), "rerun the cascade of its caller"),
        ] {
            let error = rerun.await.unwrap_err().to_string();
            assert!(error.ends_with(way_out), "{error}");
        }
    })
    .await;
}

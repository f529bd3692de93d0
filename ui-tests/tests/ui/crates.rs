//! Types and agents that are declared in one place and used in another.

use flock::prelude::*;
use flock_ui_core_only::{Customs, Duty, Guesser, Parcel, PostOffice, Postage};
use flock_ui_renamed::{Shout, Square, Word};
use flock_ui_tests::{Clerk, Means, Order, Payment, Shop, Van};

use crate::outputs;

#[tokio::test]
async fn the_dependency_may_be_renamed_and_the_edition_2021() {
    let shouts: Vec<Artifact<Shout>> = outputs(Square::builder(), Word("hear".into())).await;
    assert_eq!(shouts[0].0, "HEAR (try 1)");
}

#[tokio::test]
async fn a_library_may_depend_on_core_alone() {
    async fn flat_rate(_request: EngineRequest) -> flock::Result<EngineReply> {
        Ok(EngineReply::new().with(Postage { cents: 99 }))
    }

    let builder = PostOffice::builder().agent(Guesser).engine(flat_rate);
    let prices: Vec<Artifact<Postage>> = outputs(builder, Parcel { grams: 20 }).await;
    let mut cents: Vec<_> = prices.iter().map(|postage| postage.cents).collect();
    cents.sort();
    assert_eq!(cents, [40, 99]);
}

#[tokio::test]
async fn a_workflow_of_another_crate_may_keep_its_agents_and_their_types_private() {
    #[agent(consumes(Word), publishes(Duty), calls(flock_ui_core_only::Customs))]
    async fn importer(word: &Word, ctx: Ctx) -> flock::Result<Duty> {
        ctx.call(Customs, Parcel { grams: word.0.len() as u32 }).await
    }

    let duties: Vec<Artifact<Duty>> = outputs(Flock::builder().agent(importer), Word("rice".into())).await;
    assert_eq!(duties[0].0, 8 + 4);
}

#[tokio::test]
async fn a_library_under_strict_lints_runs() {
    let flock = Shop::builder().agent(Clerk).build().await.unwrap();
    flock.publish(Order { id: 7, item: "kettle".into() }).await.unwrap();
    flock.publish(Payment { id: 7, means: Means::Cash }).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(flock.get_by_type::<Van>().await.unwrap()[0].0, 2);
}

mod office {
    pub(super) mod back {
        use flock_ui_core_only::Postage as Price;

        #[flock::flock_type]
        pub(crate) struct Stamp(pub(crate) u32);

        #[flock::agent(consumes(Price, from(flock_ui_core_only::scales)), publishes(self::Stamp))]
        pub(crate) async fn franker(price: &flock_ui_core_only::Postage) -> Stamp {
            Stamp(price.cents)
        }
    }
}

#[tokio::test]
async fn a_workflow_takes_agents_from_other_modules_and_crates_under_any_import() {
    use office::back::franker as stamper;

    #[workflow(inputs(Parcel), agents(flock_ui_core_only::scales, stamper), outputs(office::back::Stamp))]
    struct Mail;

    let stamps: Vec<Artifact<office::back::Stamp>> = outputs(Mail::builder(), Parcel { grams: 5 }).await;
    assert_eq!(stamps[0].0, 10);
    assert_eq!(stamps[0].produced_by(), "franker");
}

use std::path::Path;

use crate::shop::*;

#[tokio::test]
async fn every_file_of_the_pages_is_served() {
    let (client, root) = (Client::new(staffed(shop().await).router()), Path::new("dashboard"));
    let (mut folders, mut served) = (vec![root.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|it| it == "js" || it == "css" || it == "svg") {
                let url = format!("/assets/{}", path.strip_prefix(root).unwrap().display()).replace('\\', "/");
                assert_eq!(client.get(&url).await.text, std::fs::read_to_string(&path).unwrap(), "{url}");
                served += 1;
            }
        }
    }
    assert!(served > 0);
}

#[cfg(feature = "traces")]
mod in_chromium {
    use flock_core::{BoxError, Decision, EngineReply, EngineRequest, Flock, IntoAgent, agent, decision, flock_type};
    use flock_otel::Tracing;

    use crate::shop::*;

    #[decision]
    enum Size {
        Small,
        Large,
    }

    #[agent(consumes(Order, where = |it| it.item == "novel"), decides(Size))]
    async fn sizer(_: &Order) -> Decision<Size> {
        Decision::new([(Size::Large, 0.83)])
    }

    /// Streams, and then runs until it is cancelled.
    #[agent(consumes(Order, where = |it| it.item == "novel"), engine = ramble)]
    struct Novelist;

    async fn ramble(request: EngineRequest) -> Result<EngineReply, BoxError> {
        request.emit_token("It was a dark night. ");
        request.restart_text();
        request.emit_token("Once upon ");
        request.emit_token("a time");
        std::future::pending().await
    }

    #[flock_type]
    struct Reading(u32);

    #[agent(consumes(Reading, tags("urgent")))]
    async fn watcher(_: &Reading) {}

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs Chromium and Playwright: run scripts/test-services"]
    async fn the_pages_work() {
        let folder = tempfile::tempdir().unwrap();
        let tracing = Tracing::new().file(folder.path().join("traces.db"));
        let shop = builder().agent(sizer).agent(Novelist).tracing(tracing).build().await.unwrap();
        let large = (0..200).fold(Flock::builder(), |all, nth| all.agent(watcher.named(format!("watcher_{nth}"))));
        let large = large.build().await.unwrap();
        large.publish_many((0..100_000).map(Reading)).await.unwrap();

        let (shop, large) = (Serving::start(staffed(shop)).await, Serving::start(staffed(large)).await);
        let desk = Serving::start(staffed(crate::inbox::desk().build().await.unwrap())).await;
        let mall = Serving::start(staffed(crate::nesting::mall().await)).await;
        let mut node = std::process::Command::new("node");
        node.arg("tests/pages.cjs").args([&shop, &large, &desk, &mall].map(|it| it.address.port().to_string()));
        assert!(tokio::task::spawn_blocking(move || node.status()).await.unwrap().unwrap().success());
    }
}

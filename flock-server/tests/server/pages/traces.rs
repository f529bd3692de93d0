use super::run_script;
use crate::shop::*;
use crate::traces::library::library;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium and Playwright: run scripts/test-services"]
async fn a_wrong_answer_can_be_debugged() {
    let folder = tempfile::tempdir().unwrap();
    let library = Serving::start(staffed(library(&folder.path().join("traces.db")).await)).await;
    run_script("traces", &[&library, &Serving::start(staffed(shop().await)).await]).await;
}

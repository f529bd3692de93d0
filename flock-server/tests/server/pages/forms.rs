use super::run_script;
use crate::kinds::kinds;
use crate::shop::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium and Playwright: run scripts/test-services"]
async fn forms_cover_every_type() {
    run_script("forms", &[&Serving::start(staffed(kinds().build().await.unwrap())).await]).await;
}

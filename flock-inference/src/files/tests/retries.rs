//! Retries and timeouts.

use std::time::Instant;

use super::*;

const UNAVAILABLE: &str = "503 No\r\n\r\n";

#[tokio::test]
async fn passing_failures_are_retried() {
    let mock = MockHub::new(&[HANG_UP, "429 No\r\n\r\n", "500 No\r\n\r\n", METADATA, UNAVAILABLE, HANG_UP, CONTENT]);
    assert_eq!(mock.content().await, "hello");
}

#[tokio::test]
async fn retries_end_after_pauses_that_grow() {
    let mut mock = MockHub::new(&[UNAVAILABLE; 6]);
    mock.hub.policy.first_pause = Duration::from_millis(1);
    let start = Instant::now();
    assert!(mock.error().await.contains("503 Service Unavailable (tried 6 times)"));
    assert!(start.elapsed() >= Duration::from_millis(1 + 2 + 4 + 8 + 8));
    assert_eq!(mock.requests().len(), 6);
    assert!(mock.error().await.contains("not cached and the hub is out of reach"));
}

#[tokio::test]
async fn only_new_bytes_reset_the_count() {
    let mock = MockHub::new(&[&[METADATA][..], &[UNAVAILABLE; 5], &[CUT_OFF], &[UNAVAILABLE; 4], &[REST]].concat());
    assert_eq!(mock.content().await, "hello");
    let mock = MockHub::new(&[&[METADATA][..], &[CUT_OFF; 20]].concat());
    assert!(mock.error().await.contains("after 2 of 5 bytes"));
    assert_eq!(mock.requests().len(), 1 + 6);
}

#[tokio::test]
async fn a_requested_pause_is_honoured_within_a_bound() {
    for header in ["retry-after: 3600", "ratelimit: \"resolvers\";r=0;t=3600"] {
        let mut mock = MockHub::new(&[&format!("429 No\r\n{header}\r\n\r\n"), METADATA, CONTENT]);
        mock.hub.policy.longest_requested_pause = Duration::from_millis(60);
        let start = Instant::now();
        assert_eq!(mock.content().await, "hello");
        assert!((60..30_000).contains(&start.elapsed().as_millis()), "{header}");
    }
}

#[tokio::test]
async fn a_pause_can_be_cancelled() {
    let mock = MockHub::new(&["429 No\r\nretry-after: 60\r\n\r\n"]);
    let start = Instant::now();
    mock.cancel_after(1).await;
    assert!(start.elapsed() < Duration::from_secs(30));
    assert_eq!(mock.requests().len(), 1);
}

#[tokio::test]
async fn a_stalled_metadata_request_times_out() {
    let mut mock = MockHub::new(&[STALL; 6]);
    mock.hub.policy.metadata_timeout = Duration::from_millis(20);
    let start = Instant::now();
    let error = mock.error().await;
    assert!(error.contains("HF_HUB_ETAG_TIMEOUT") && start.elapsed() < mock.hub.policy.download_timeout, "{error}");
}

#[tokio::test]
async fn a_stalled_transfer_is_resumed() {
    let mut mock = MockHub::new(&[METADATA, &format!("{CUT_OFF}{STALL}"), REST]);
    mock.hub.policy.download_timeout = Duration::from_millis(300);
    assert_eq!(mock.content().await, "hello");
}

#[test]
fn timeouts_are_ten_seconds_unless_set_to_a_positive_number() {
    for (value, seconds) in [("90", 90), ("0", 10), ("soon", 10)] {
        let policy = NetworkPolicy::from_variables(variables(&[("HF_HUB_ETAG_TIMEOUT", value)]));
        assert_eq!([policy.metadata_timeout, policy.download_timeout], [seconds, 10].map(Duration::from_secs));
    }
}

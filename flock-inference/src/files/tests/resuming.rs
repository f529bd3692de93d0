//! Partial files: resuming them, sharing them between processes, and checking them.

use super::*;

const PARTIAL: &str = "blobs/e0.resumable.incomplete";

#[tokio::test]
async fn a_later_run_resumes_from_what_is_on_disk() {
    let mock = MockHub::new(&[METADATA, CUT_OFF, "403 No\r\n\r\n", METADATA, REST]);
    assert!(mock.error().await.contains("refused"));
    assert!(!mock.path("blobs/e0").exists() && !mock.path("snapshots").exists());
    assert_eq!(mock.content().await, "hello");
    assert!(mock.requests()[4].contains("range: bytes=2-"));
    assert_eq!(mock.blobs(), ["e0"]);
}

#[tokio::test]
async fn an_ignored_range_and_a_partial_file_of_any_length_end_in_the_right_bytes() {
    for (partial, requests) in [("he", 2), ("hello", 1), ("far too long", 2)] {
        let mock = MockHub::new(&[METADATA, CONTENT]);
        mock.write(PARTIAL, partial);
        assert_eq!((mock.content().await.as_str(), mock.requests().len()), ("hello", requests));
    }
}

#[tokio::test]
async fn other_bytes_than_those_asked_for_are_not_stored() {
    let login_page = "200 OK\r\ncontent-length: 6\r\n\r\n<html>";
    for reply in [login_page, &REST.replace("2-4/5", "3-4/5"), &REST.replace("2-4/5", "2-4/9")] {
        let mock = MockHub::new(&[METADATA, reply]);
        mock.write(PARTIAL, "he");
        assert!(mock.error().await.contains("other bytes"));
        assert_eq!(fs::read_to_string(mock.path(PARTIAL)).unwrap(), "he");
    }
}

/// Locks belong to an open file, so one held here keeps a download waiting as another process's would.
fn hold_lock(mock: &MockHub) -> fs::File {
    let path = mock.cache.path().join(".locks/models--owner--model/e0.lock");
    cache::create_parent_folder(&path).unwrap();
    let lock = fs::File::create(path).unwrap();
    lock.lock().unwrap();
    lock
}

#[tokio::test]
async fn two_downloads_of_one_file_share_one_transfer() {
    let mock = MockHub::new(&[METADATA, METADATA, CUT_OFF, REST]);
    let lock = hold_lock(&mock);
    let tasks = [(); 2].map(|()| mock.spawn(|files| files.required("config.json")));
    mock.wait_for_requests(2).await;
    drop(lock);
    for task in tasks {
        assert_eq!(fs::read_to_string(task.await.unwrap().unwrap()).unwrap(), "hello");
    }
    assert_eq!(mock.requests().len(), 4);
}

#[tokio::test]
async fn waiting_for_another_download_can_be_cancelled() {
    let mock = MockHub::new(&[METADATA, CONTENT]);
    let _lock = hold_lock(&mock);
    mock.cancel_after(1).await;
    assert!(mock.requests().len() == 1 && !mock.path(PARTIAL).exists());
}

#[tokio::test]
async fn a_wrong_checksum_discards_the_file() {
    const HELLO_SHA256: &str = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824";
    let metadata = METADATA.replace("e0", HELLO_SHA256);
    let mock =
        MockHub::new(&[&metadata, REST, &metadata, &CONTENT.replace("hello", "jello"), &metadata, CUT_OFF, REST]);
    mock.write(&PARTIAL.replace("e0", HELLO_SHA256), "xx");
    // The damage is first in what an earlier run left, then in what the server sends.
    for _ in 0..2 {
        let error = mock.error().await;
        assert!(error.contains("SHA-256") && error.contains(HELLO_SHA256), "{error}");
        assert!(mock.blobs().is_empty() && !mock.path("snapshots").exists());
    }
    assert_eq!(mock.content().await, "hello");
    assert_eq!(mock.blobs(), [HELLO_SHA256]);
}

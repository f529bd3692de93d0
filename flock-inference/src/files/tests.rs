//! Downloads and the cache, against a mock hub.

mod settings;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread::{self, JoinHandle};

use super::*;
use crate::blocking;

const METADATA: &str = "200 OK\r\nx-repo-commit: c0\r\netag: \"e0\"\r\ncontent-length: 5\r\n\r\n";
const CONTENT: &str = "200 OK\r\ncontent-length: 5\r\n\r\nhello";

/// Gives each reply once and then stops listening. The thread returns the requests.
fn mock_hub(cache: &Path, replies: &'static [&str]) -> (Hub, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let reply = |reply: &&str| {
            let (mut stream, _) = listener.accept().unwrap();
            let request = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let request = request.collect::<Vec<_>>().join("\n");
            let reply = format!("HTTP/1.1 {}", reply.replacen("\r\n", "\r\nconnection: close\r\n", 1));
            stream.write_all(reply.as_bytes()).unwrap();
            request
        };
        replies.iter().map(reply).collect()
    });
    (Hub { endpoint, token: Some("secret".to_owned()), cache: cache.to_owned() }, server)
}

async fn fetch(hub: &Hub, file: &'static str) -> Result<Option<String>, LocalError> {
    let hub = hub.clone();
    let path =
        blocking::run(move |cancellation| ModelFiles::open("owner/model", &hub, cancellation)?.optional(file)).await?;
    Ok(path.map(|path| fs::read_to_string(path).unwrap()))
}

#[tokio::test]
async fn cached_files_and_cached_404s_need_no_network() {
    let cache = tempfile::tempdir().unwrap();
    let (hub, server) = mock_hub(cache.path(), &[METADATA, CONTENT, "404 Not Found\r\n\r\n"]);
    for _ in 0..2 {
        assert_eq!(fetch(&hub, "config.json").await.unwrap().as_deref(), Some("hello"));
        assert_eq!(fetch(&hub, "absent.json").await.unwrap(), None);
    }
    let requests = server.join().unwrap();
    assert!(requests[1].starts_with("GET /owner/model/resolve/c0/config.json"));
    assert!(requests.iter().all(|request| request.contains("Bearer secret")));
    let read = |path| fs::read_to_string(cache.path().join("models--owner--model").join(path)).unwrap();
    assert_eq!(["refs/main", "blobs/e0", "snapshots/c0/config.json"].map(read), ["c0", "hello", "hello"]);
}

#[tokio::test]
async fn the_metadata_of_a_large_file_comes_from_its_redirect() {
    const REDIRECT: &str = "302 Found\r\nlocation: /cdn\r\nx-repo-commit: c0\r\nx-linked-etag: \"e0\"\r\n\
                         x-linked-size: 5\r\ncontent-length: 0\r\n\r\n";
    let cache = tempfile::tempdir().unwrap();
    let (hub, server) =
        mock_hub(cache.path(), &[REDIRECT, REDIRECT, "206 Partial Content\r\ncontent-length: 5\r\n\r\nhello"]);
    assert_eq!(fetch(&hub, "model.safetensors").await.unwrap().as_deref(), Some("hello"));
    let redirected = &server.join().unwrap()[2];
    assert!(redirected.contains("bytes=0-4") && !redirected.contains("secret"), "{redirected}");
}

#[tokio::test]
async fn a_cut_off_transfer_leaves_nothing_and_can_be_tried_again() {
    let cache = tempfile::tempdir().unwrap();
    let (hub, _server) =
        mock_hub(cache.path(), &[METADATA, "200 OK\r\ncontent-length: 5\r\n\r\nhe", METADATA, CONTENT]);
    let error = fetch(&hub, "config.json").await.unwrap_err().to_string();
    assert!(error.contains("after 2 of 5 bytes"), "{error}");
    assert_eq!(fs::read_dir(cache.path().join("models--owner--model/blobs")).unwrap().count(), 0);
    assert_eq!(fetch(&hub, "config.json").await.unwrap().as_deref(), Some("hello"));
}

#[tokio::test]
async fn download_errors_name_their_cause() {
    let cache = tempfile::tempdir().unwrap();
    let (hub, server) = mock_hub(cache.path(), &["401 No\r\n\r\n", "404 No\r\n\r\n", "503 No\r\n\r\n", CONTENT]);
    for cause in ["HF_TOKEN", "check the name", "503", "HF_ENDPOINT"] {
        let error = fetch(&hub, "config.json").await.unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("secret"), "{error}");
    }
    server.join().unwrap();
    let error = fetch(&hub, "config.json").await.unwrap_err().to_string();
    assert!(error.contains("not cached and the hub is out of reach"), "{error}");
}

#[test]
fn abandoned_temp_files_are_removed_and_live_ones_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::write(path("killed.flock-incomplete"), "half").unwrap();
    write_atomically(&path("slow"), |file| {
        file.write_all(b"half").unwrap();
        write_atomically(&path("quick"), |_| Ok(()))
    })
    .unwrap();
    assert!(path("slow").exists() && !path("killed.flock-incomplete").exists());
}

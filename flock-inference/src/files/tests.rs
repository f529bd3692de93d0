//! Downloads and the cache, against a mock hub.

mod offline;
mod redirects;
mod resuming;
mod retries;
mod settings;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

use self::settings::variables;
use super::policy::NetworkPolicy;
use super::*;
use crate::blocking;

const METADATA: &str = "200 OK\r\nx-repo-commit: c0\r\netag: \"e0\"\r\ncontent-length: 5\r\n\r\n";
const CONTENT: &str = "200 OK\r\ncontent-length: 5\r\n\r\nhello";
const CUT_OFF: &str = "200 OK\r\ncontent-length: 5\r\n\r\nhe";
const REST: &str = "206 Partial Content\r\ncontent-range: bytes 2-4/5\r\ncontent-length: 3\r\n\r\nllo";
/// A reply that closes the connection without a word.
const HANG_UP: &str = "";
/// At the end of a reply, keeps the connection open and silent.
const STALL: &str = "<stall>";

/// A server on the loopback, an empty cache, and a policy that hardly pauses.
struct MockHub {
    hub: Hub,
    requests: Arc<Mutex<Vec<String>>>,
    cache: TempDir,
}

impl MockHub {
    /// Gives each reply once, with `{self}` as its own address. Later requests are recorded and get no answer.
    fn new(replies: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let replies: Vec<_> = replies.iter().map(|reply| reply.replace("{self}", &endpoint)).collect();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let recorded = Arc::clone(&requests);
        thread::spawn(move || {
            let mut stalled = Vec::new();
            for reply in replies.iter().map(String::as_str).chain(std::iter::repeat(HANG_UP)) {
                let (mut stream, _) = listener.accept().unwrap();
                let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let request = lines.collect::<Vec<_>>().join("\n");
                recorded.lock().unwrap().push(request);
                let text = reply.trim_end_matches(STALL).replacen("\r\n", "\r\nconnection: close\r\n", 1);
                if !text.is_empty() {
                    stream.write_all(format!("HTTP/1.1 {text}").as_bytes()).ok();
                }
                if reply.ends_with(STALL) {
                    stalled.push(stream);
                }
            }
        });
        let cache = tempfile::tempdir().unwrap();
        let policy = NetworkPolicy { first_pause: Duration::ZERO, ..NetworkPolicy::from_variables(variables(&[])) };
        let hub = Hub { endpoint, token: Some("secret".to_owned()), cache: cache.path().to_owned(), policy };
        Self { hub, requests, cache }
    }

    /// Starts `work` at once. Aborting the task cancels it.
    fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce(ModelFiles) -> Result<T, LocalError> + Send + 'static,
    ) -> tokio::task::JoinHandle<Result<T, LocalError>> {
        let hub = self.hub.clone();
        tokio::spawn(blocking::run(move |cancellation| work(ModelFiles::open("owner/model", &hub, cancellation)?)))
    }

    async fn fetch(&self, file: &'static str) -> Result<Option<String>, LocalError> {
        let path = self.spawn(move |files| files.optional(file)).await.unwrap()?;
        Ok(path.map(|path| fs::read_to_string(path).unwrap()))
    }

    async fn content(&self) -> String {
        self.fetch("config.json").await.unwrap().unwrap()
    }

    async fn error(&self) -> String {
        let error = self.fetch("config.json").await.unwrap_err().to_string();
        assert!(!error.contains("secret"), "{error}");
        error
    }

    /// Cancels a download once the server has had `requests` requests, and checks that its thread stops.
    async fn cancel_after(&self, requests: usize) {
        let (sender, outcome) = tokio::sync::oneshot::channel();
        let task = self.spawn(move |files| Ok(sender.send(files.required("config.json")).is_ok()));
        self.wait_for_requests(requests).await;
        task.abort();
        assert!(matches!(outcome.await.unwrap(), Err(LocalError::Cancelled)));
    }

    async fn wait_for_requests(&self, count: usize) {
        let start = std::time::Instant::now();
        while self.requests().len() < count {
            assert!(start.elapsed() < Duration::from_secs(30), "{:?}", self.requests());
            tokio::task::yield_now().await;
        }
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    fn path(&self, path: &str) -> PathBuf {
        self.cache.path().join("models--owner--model").join(path)
    }

    fn write(&self, path: &str, content: &str) {
        cache::create_parent_folder(&self.path(path)).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    fn blobs(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("blobs")).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }
}

#[tokio::test]
async fn cached_files_and_cached_404s_need_no_network() {
    let mock = MockHub::new(&[METADATA, CONTENT, "404 Not Found\r\n\r\n"]);
    for _ in 0..2 {
        assert_eq!(mock.content().await, "hello");
        assert_eq!(mock.fetch("absent.json").await.unwrap(), None);
    }
    let requests = mock.requests();
    assert_eq!(requests.len(), 3);
    assert!(requests[1].starts_with("GET /owner/model/resolve/c0/config.json"));
    assert!(requests.iter().all(|request| request.contains("Bearer secret")));
    let read = |path| fs::read_to_string(mock.path(path)).unwrap();
    assert_eq!(["refs/main", "blobs/e0", "snapshots/c0/config.json"].map(read), ["c0", "hello", "hello"]);
}

#[tokio::test]
async fn errors_that_would_come_again_name_their_cause_and_are_not_retried() {
    let mut mock = MockHub::new(&["401 No\r\n\r\n", "403 No\r\n\r\n", "404 No\r\n\r\n", "400 No\r\n\r\n", CONTENT]);
    for cause in ["HF_TOKEN", "HF_TOKEN", "check the name", "400", "HF_ENDPOINT"] {
        let error = mock.error().await;
        assert!(error.contains(cause), "{error}");
    }
    mock.hub.token = Some("\u{feff}secret".to_owned());
    assert!(mock.error().await.contains("the token file"));
    mock.hub.endpoint = mock.hub.endpoint.replace("http://", "user:secret@");
    assert!(mock.error().await.contains("HF_ENDPOINT is not an http"));
    assert_eq!(mock.requests().len(), 5);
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

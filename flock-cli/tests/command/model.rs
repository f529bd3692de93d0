//! A mock of OpenAI's API. It answers with the words of its prompt that begin with `#`, so an output shows what it was
//! made from.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

pub(crate) struct Model {
    pub(crate) url: String,
    shared: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Default)]
struct State {
    /// The words of each request.
    asked: Vec<String>,
    /// A request with any of these words gets no answer.
    held: Vec<&'static str>,
}

impl Model {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), shared: Arc::default() };
        let shared = model.shared.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || answer(&stream, &shared));
            }
        });
        model
    }

    pub(crate) fn hold(&self, words: &[&'static str]) {
        self.shared.0.lock().held = words.to_vec();
    }

    pub(crate) fn wait_for_requests(&self, count: usize) {
        self.shared.1.wait_while(&mut self.shared.0.lock(), |state| state.asked.len() < count);
    }

    /// The requests since the last call, sorted.
    pub(crate) fn take_requests(&self) -> Vec<String> {
        let mut asked = std::mem::take(&mut self.shared.0.lock().asked);
        asked.sort();
        asked
    }
}

/// The body of a request.
pub(crate) fn read_request(stream: &TcpStream) -> std::io::Result<String> {
    let mut reader = BufReader::new(stream);
    let headers = Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let length = headers.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    Ok(body)
}

pub(crate) fn respond(mut stream: &TcpStream, status: &str, body: &str) -> std::io::Result<()> {
    let head = format!("HTTP/1.1 {status}\r\ncontent-type: application/json\r\nconnection: close");
    write!(stream, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

pub(crate) fn completion(message: Value) -> String {
    json!({"model": "m", "choices": [{"index": 0, "finish_reason": "stop", "message": message}]}).to_string()
}

fn answer(mut stream: &TcpStream, (state, changed): &(Mutex<State>, Condvar)) -> std::io::Result<()> {
    let mut body = read_request(stream)?;
    let words = body.split(|c: char| !c.is_alphanumeric() && c != '#');
    let words = BTreeSet::from_iter(words.filter(|word| word.starts_with('#') && word.contains(char::is_alphanumeric)));
    let is_held = state.lock().held.iter().any(|word| words.contains(word));
    let text = Vec::from_iter(words).join(" ");
    state.lock().asked.push(text.clone());
    changed.notify_all();
    if is_held {
        return stream.read_to_string(&mut body).map(drop);
    }
    respond(stream, "200 OK", &completion(json!({"role": "assistant", "content": json!({"text": text}).to_string()})))
}

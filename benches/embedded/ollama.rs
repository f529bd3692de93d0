//! An Ollama server of the benchmark's own, on loopback, with the same weights at 8 bits.
//!
//! `OLLAMA` names the program, if it is not `ollama` on the PATH. The imported model is deleted afterwards, unless
//! `OLLAMA_MODELS` names a folder to keep it in.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::body::Bytes;
use hyper::client::conn::http1::handshake;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::{Result, Speed, Timed};

const TIME_TO_START: Duration = Duration::from_secs(30);

pub(crate) struct Ollama {
    server: Child,
    address: SocketAddr,
    home: TempDir,
    /// Ollama's name for the model.
    model: String,
}

impl Ollama {
    /// Starts the server, and imports and loads `model`. `None` if Ollama is not installed.
    pub(crate) async fn start(model: &str) -> Result<Option<Self>> {
        let (home, address) = (tempfile::tempdir()?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?);
        let server =
            match command(home.path(), address).arg("serve").stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                server => server?,
            };
        let name = format!("flock-{}", model.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
        let ollama = Self { server, address, home, model: name };
        let listening = async {
            while TcpStream::connect(address).await.is_err() {
                sleep(Duration::from_millis(100)).await;
            }
        };
        timeout(TIME_TO_START, listening).await.map_err(|_| "`ollama serve` did not start")?;

        if ollama.post("/api/show", json!({ "model": ollama.model })).await.is_err() {
            eprintln!("importing {model} into Ollama");
            ollama.import(&folder_of(model)?)?;
        }
        let details = &ollama.post("/api/show", json!({ "model": ollama.model })).await?["details"];
        if details["quantization_level"] != "Q8_0" {
            return Err(format!("Ollama's copy of the model is not at 8 bits: {details}").into());
        }
        ollama.generate("Hello", 1).await?;
        Ok(Some(ollama))
    }

    fn import(&self, folder: &Path) -> Result<()> {
        // Ollama does not follow the links that a snapshot in the Hugging Face cache is made of.
        let copy = tempfile::tempdir()?;
        for file in fs::read_dir(folder)? {
            let file = file?;
            if file.path().is_file() {
                fs::copy(file.path(), copy.path().join(file.file_name()))?;
            }
        }
        let modelfile = self.home.path().join("Modelfile");
        fs::write(&modelfile, format!("FROM {}\n", copy.path().display()))?;
        let mut create = command(self.home.path(), self.address);
        let output = create.args(["create", &self.model, "--quantize", "q8_0", "--file"]).arg(modelfile).output()?;
        if !output.status.success() {
            let log = String::from_utf8_lossy(&output.stderr);
            return Err(format!("Ollama could not import the model: {}", log.lines().last().unwrap_or_default()).into());
        }
        Ok(())
    }

    /// Reads `prompt` and writes up to `tokens` tokens, by Ollama's own clock and with no schema.
    pub(crate) async fn speed(&self, sample: usize, prompt: &str, tokens: u64) -> Result<Speed> {
        // A different first token keeps Ollama from using its own prefix cache.
        let reply = self.generate(&format!("{sample}{prompt}A long summary of the tickets:"), tokens).await?;
        let timed = |count: &str, nanoseconds: &str| {
            Some(Timed { tokens: reply[count].as_u64()?, seconds: reply[nanoseconds].as_f64()? / 1e9 })
        };
        let (reading, writing) = timed("prompt_eval_count", "prompt_eval_duration")
            .zip(timed("eval_count", "eval_duration"))
            .ok_or("Ollama's reply has no timings")?;
        Ok(Speed { reading, writing })
    }

    async fn generate(&self, prompt: &str, tokens: u64) -> Result<Value> {
        // On the processor, with as many threads as the embedded model has.
        let cores = thread::available_parallelism()?.get();
        let threads = env::var("RAYON_NUM_THREADS").ok().and_then(|threads| threads.parse().ok()).unwrap_or(cores);
        let options =
            json!({ "num_predict": tokens, "num_gpu": 0, "num_thread": threads, "num_ctx": 2048, "temperature": 0 });
        let body = json!({
            "model": self.model, "prompt": prompt, "raw": true, "stream": false, "keep_alive": -1, "options": options,
        });
        self.post("/api/generate", body).await
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        let (mut sender, connection) = handshake(TokioIo::new(TcpStream::connect(self.address).await?)).await?;
        tokio::spawn(connection);
        let request = Request::post(path).header("host", "localhost").body(Full::<Bytes>::from(body.to_string()))?;
        let reply = sender.send_request(request).await?;
        let status = reply.status();
        let body: Value = serde_json::from_slice(&reply.into_body().collect().await?.to_bytes())?;
        if status.is_success() { Ok(body) } else { Err(format!("Ollama's {path} gave {status}: {body}").into()) }
    }
}

impl Drop for Ollama {
    fn drop(&mut self) {
        // `Child::kill` would not let the server end the process that runs its model.
        if !Command::new("kill").arg(self.server.id().to_string()).status().is_ok_and(|status| status.success()) {
            _ = self.server.kill();
        }
        _ = self.server.wait();
    }
}

fn command(home: &Path, address: SocketAddr) -> Command {
    let mut command = Command::new(env::var_os("OLLAMA").unwrap_or("ollama".into()));
    command.env("HOME", home).env("OLLAMA_HOST", address.to_string()).env("OLLAMA_NO_CLOUD", "1");
    command
}

/// The folder that the embedded model has loaded `model` from.
fn folder_of(model: &str) -> Result<PathBuf> {
    if Path::new(model).is_dir() {
        return Ok(model.into());
    }
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let user_cache = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let home = variable("HF_HOME").or_else(|| Some(user_cache?.join("huggingface")));
    let hub = variable("HF_HUB_CACHE").or_else(|| Some(home?.join("hub"))).ok_or("set HF_HOME")?;
    let repository = hub.join(format!("models--{}", model.replace('/', "--")));
    Ok(repository.join("snapshots").join(fs::read_to_string(repository.join("refs/main"))?.trim()))
}

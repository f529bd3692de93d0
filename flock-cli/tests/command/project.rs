//! A folder with a definition, and the command at work in it.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use flock_core::store::Query;
use flock_core::{AnyArtifact, Flock};
use flock_stores::Sqlite;
use serde_json::Value;
use tempfile::TempDir;

use crate::model::Model;

pub(crate) struct Project {
    folder: TempDir,
    model_url: String,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    pub(crate) fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), out, err }
    }

    #[track_caller]
    pub(crate) fn says(&self, code: i32, parts: &[&str]) {
        assert!(
            self.code == code && parts.iter().all(|part| self.out.contains(part) || self.err.contains(part)),
            "{self:#?}"
        );
    }

    pub(crate) fn outputs(&self) -> Vec<Value> {
        let mut outputs: Vec<Value> = self.out.lines().map(|line| line.parse().unwrap()).collect();
        outputs.sort_by_key(|output| output["line"].as_u64());
        outputs
    }

    /// Each output as its line and its text, such as `2: #a #b`.
    pub(crate) fn texts(&self) -> Vec<String> {
        self.outputs().iter().map(|it| format!("{}: {}", it["line"], it["payload"]["text"].as_str().unwrap())).collect()
    }

    #[track_caller]
    pub(crate) fn gives(&self, texts: &[&str]) {
        assert!(self.code == 0 && self.texts() == texts, "{self:#?}");
    }

    /// The artifacts of this type that `status` has listed.
    pub(crate) fn ids_of(&self, type_name: &str) -> Vec<&str> {
        let rows = self.out.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        rows.filter(|row| row.len() == 3 && row[1] == type_name).map(|row| row[0]).collect()
    }

    pub(crate) fn lines(&self) -> Vec<u64> {
        self.outputs().iter().map(|output| output["line"].as_u64().unwrap()).collect()
    }
}

impl Project {
    pub(crate) fn new() -> Self {
        let project = Self::empty();
        project.flock("init", "").says(0, &[]);
        project
    }

    pub(crate) fn of(definition: &str) -> Self {
        let project = Self::empty();
        project.write("flock.toml", definition);
        project
    }

    fn empty() -> Self {
        // A port that nothing can listen on.
        Self { folder: tempfile::tempdir().unwrap(), model_url: "http://127.0.0.1:0".to_owned() }
    }

    pub(crate) fn with_model(self, model: &Model) -> Self {
        self.with_model_at(model.url.clone())
    }

    pub(crate) fn with_model_at(self, model_url: String) -> Self {
        Self { model_url, ..self }
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// The records that `s.db` has, in order.
    pub(crate) fn stored_records(&self) -> Vec<Value> {
        let read = async {
            let store = Sqlite::open(self.folder.path().join("s.db")).await?;
            let records = Flock::reader(store)?.query(Query::new().produced_by("external")).await?;
            records.iter().map(AnyArtifact::to_json).collect::<flock_core::Result<_>>()
        };
        tokio::runtime::Runtime::new().unwrap().block_on(read).unwrap()
    }

    pub(crate) fn edit(self, old: &str, new: &str) -> Self {
        let path = self.folder.path().join("flock.toml");
        std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replacen(old, new, 1)).unwrap();
        self
    }

    pub(crate) fn spawn(&self, arguments: &str) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flock"));
        command.args(arguments.split(' ')).current_dir(self.folder.path()).env_clear();
        command.envs([("OPENAI_BASE_URL", &*self.model_url), ("OPENAI_API_KEY", "none"), ("FLOCK_TRACE_FILE", "true")]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub(crate) fn start(&self, arguments: &str, input: impl AsRef<[u8]>) -> Child {
        let mut child = self.spawn(arguments);
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        child
    }

    pub(crate) fn flock(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        Ran::of(self.start(arguments, input))
    }
}

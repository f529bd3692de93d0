//! The lines of a recording, and the search for those that fit a request.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::digest::{self, Digests};
use super::reads::{Found, Source};
use super::{FORMAT, RecordedReply, old_formats};
use crate::{BoxError, Ctx, EngineRequest, Error, Result};

/// Why a replay has no reply.
pub(super) enum Miss {
    /// The recording lacks one, for this reason. To record the request mends that.
    NotRecorded(String),
    Failed(BoxError),
}

impl<E: Into<BoxError>> From<E> for Miss {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

#[derive(Debug)]
pub(super) struct Line {
    pub(super) recorded: RecordedReply,
    /// Whether a request has been given this reply.
    is_used: AtomicBool,
}

impl Line {
    /// Whether this is its first use.
    pub(super) fn take(&self) -> bool {
        !self.is_used.swap(true, Ordering::Relaxed)
    }
}

/// The agent, and the digests of its request.
pub(super) type Key = (String, Digests);

#[derive(Debug)]
pub(super) struct Library {
    pub(super) path: PathBuf,
    lines: Mutex<BTreeMap<Key, Vec<Arc<Line>>>>,
    /// The digests of the contexts in which each request has been answered from lines of an old format.
    old_contexts: Mutex<BTreeMap<Key, HashSet<String>>>,
}

impl Library {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let unreadable = |source: BoxError| Error::File { action: "read the recording", path: path.to_owned(), source };
        let text = std::fs::read_to_string(path).map_err(|error| unreadable(error.into()))?;
        let library = Self { path: path.to_owned(), lines: Mutex::default(), old_contexts: Mutex::default() };
        let without_bom = text.trim_start_matches('\u{feff}');
        for recorded in serde_json::Deserializer::from_str(without_bom).into_iter::<RecordedReply>() {
            let recorded = recorded.map_err(|error| unreadable(error.into()))?;
            if recorded.version > FORMAT {
                let reason = format!("it has the format {}, which needs a newer Flock", recorded.version);
                return Err(unreadable(reason.into()));
            }
            library.add(recorded, false);
        }
        Ok(library)
    }

    pub(super) fn add(&self, recorded: RecordedReply, is_used: bool) {
        let key = (recorded.agent.clone(), recorded.request.clone());
        let line = Arc::new(Line { recorded, is_used: AtomicBool::new(is_used) });
        self.lines.lock().entry(key).or_default().push(line);
    }

    /// Every line for the request, whatever was read for it.
    pub(super) fn lines_of(&self, request: &EngineRequest) -> Result<(Key, Vec<Arc<Line>>), Miss> {
        let key = (request.contract().agent().to_owned(), digest::of_request(request)?);
        let lines = self.lines.lock().get(&key).cloned();
        let lines = lines.ok_or_else(|| Miss::NotRecorded(self.why_not_recorded(&key)))?;
        Ok((key, lines))
    }

    /// The lines that fit the request, of which there is at least one, in the order in which to give them.
    pub(super) async fn fitting(
        &self,
        request: &EngineRequest,
        reader: &mut Reader<'_>,
    ) -> Result<Vec<Arc<Line>>, Miss> {
        let (key, lines) = self.lines_of(request)?;
        let (current, old): (Vec<_>, Vec<_>) = lines.into_iter().partition(|line| line.recorded.version == FORMAT);
        let mut fitting = Vec::new();
        let mut closest = None;
        for line in current {
            match reader.first_difference(&line.recorded).await? {
                None => fitting.push(line),
                difference => closest = closest.max(difference),
            }
        }
        if fitting.is_empty() {
            return match closest.filter(|_| old.is_empty()) {
                Some((_, part)) => Err(Miss::NotRecorded(self.differs_in(&part))),
                None => self.check_old(key, &old, request, reader).await.map(|()| old),
            };
        }
        // Two chats may have got different replies to one request. Each then gets its own, whichever asks first.
        let cascade = digest::of_cascade(request.ctx());
        if fitting.iter().any(|line| line.recorded.cascade == cascade) {
            fitting.retain(|line| line.recorded.cascade == cascade);
        }
        Ok(fitting)
    }

    async fn check_old(
        &self,
        key: Key,
        lines: &[Arc<Line>],
        request: &EngineRequest,
        reader: &mut Reader<'_>,
    ) -> Result<(), Miss> {
        let refuse = |reason| Miss::NotRecorded(format!("{} has an old format, and {reason}", self.path.display()));
        old_formats::check(lines, request, reader.calls_tools).map_err(refuse)?;
        if old_formats::may_have_read_context(request) {
            let context = &reader.read(&Source::Context).await?.digest;
            let mut contexts = self.old_contexts.lock();
            let contexts = contexts.entry(key).or_default();
            if !contexts.contains(context) && contexts.len() == lines.len() {
                return Err(refuse("its replies to this request have been given in another context".to_owned()));
            }
            contexts.insert(context.clone());
        }
        Ok(())
    }

    fn differs_in(&self, part: &str) -> String {
        format!("this request differs from {} in {part}", self.path.display())
    }

    /// Names the parts in which a request differs from the agent's closest recorded one.
    fn why_not_recorded(&self, (agent, wanted): &Key) -> String {
        let changed_parts = |(_, recorded): &Key| {
            let only_recorded = recorded.keys().filter(|part| !wanted.contains_key(*part));
            let changed = wanted.keys().filter(|part| recorded.get(*part) != wanted.get(*part));
            changed.chain(only_recorded).cloned().collect::<Vec<_>>()
        };
        let lines = self.lines.lock();
        let requests_of_agent = lines.keys().filter(|(recorded_agent, _)| recorded_agent == agent);
        match requests_of_agent.map(changed_parts).min_by_key(Vec::len) {
            Some(parts) => self.differs_in(&format!("its {}", parts.join(" and "))),
            None => format!("{} has no request of `{agent}`", self.path.display()),
        }
    }
}

/// Reads again, once for each source, what was read for the recordings of one request.
pub(super) struct Reader<'a> {
    ctx: &'a Ctx,
    /// Whether the tools are called, and so read for themselves.
    calls_tools: bool,
    found: HashMap<Source, Found>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(ctx: &'a Ctx, calls_tools: bool) -> Self {
        Self { ctx, calls_tools, found: HashMap::default() }
    }

    pub(super) async fn read(&mut self, source: &Source) -> Result<&Found> {
        Ok(match self.found.entry(source.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(source.read(self.ctx).await?),
        })
    }

    /// How many reads are the same before the first that is not, and the name of that one.
    async fn first_difference(&mut self, recorded: &RecordedReply) -> Result<Option<(usize, String)>> {
        if recorded.tenant != digest::of_tenant(self.ctx) {
            return Ok(Some((0, "its tenant or principal".to_owned())));
        }
        for (read, position) in recorded.work.reads.iter().zip(1..) {
            if !(read.by_tool && self.calls_tools) && self.read(&read.source).await?.digest != read.found {
                return Ok(Some((position, read.source.to_string())));
            }
        }
        Ok(None)
    }

    /// Has the run's outputs inherit from what was read for this reply, as they did when it was recorded.
    pub(super) fn narrow_visibility(&self, recorded: &RecordedReply) {
        for found in recorded.work.reads.iter().filter_map(|read| self.found.get(&read.source)) {
            self.ctx.note_seen(&found.visibility);
        }
    }
}

//! Gives each event to those who follow an artifact that it descends from.
//!
//! An event finds its followers by looking up its parents, its inputs or its run. So it costs nothing for each other
//! follower, and a follower is never woken for another's work.

use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use slotmap::{SlotMap, new_key_type};
use tokio::sync::Notify;

use super::trail::Trail;
use super::{Event, MAX_UNREAD_EVENTS};
use crate::agent::run::Run;
use crate::data::artifact::Origin;
use crate::{AnyArtifact, ArtifactId, CorrelationId, RunId, Withheld};

new_key_type! {
    pub(crate) struct FollowerKey;
}

type Keys = HashSet<FollowerKey>;

#[derive(Default)]
pub(crate) struct Followers {
    followers: SlotMap<FollowerKey, Follower>,
    /// How many of them have a trail.
    calls: usize,
    by_artifact: Index<ArtifactId>,
    by_run: Index<RunId>,
    by_cascade: Index<CorrelationId>,
    /// Who follows the parents of the last artifact. The outputs of a run share them, and both may be thousands.
    last_parents: Option<(Arc<Origin>, Keys)>,
}

#[derive(Default)]
struct Follower {
    /// The artifact that is followed. It is known from before its commit.
    root: Option<AnyArtifact>,
    /// The root and its descendants, as far as they have been announced.
    artifacts: HashSet<ArtifactId>,
    runs: HashSet<RunId>,
    /// The cascades that the descendants are in.
    cascades: HashSet<CorrelationId>,
    news: News,
    /// A call has this in place of a queue of events.
    trail: Option<Box<Trail>>,
    /// Whether a further root is followed beside the earlier ones, as the inputs of a call are.
    keeps_roots: bool,
    earlier_roots: Vec<ArtifactId>,
    wake: Arc<Notify>,
}

/// What a follower has yet to take.
#[derive(Default)]
pub(crate) struct News {
    pub(crate) events: VecDeque<Arc<Event>>,
    /// How many events before these there was no room for.
    pub(crate) missed: u64,
    /// Whether work may have ended that no event tells of.
    pub(crate) may_have_ended: bool,
}

impl News {
    /// The events, after one that tells of any that were missed.
    pub(crate) fn into_events(mut self) -> VecDeque<Arc<Event>> {
        if self.missed > 0 {
            self.events.push_front(Arc::new(Event::Lagged(self.missed)));
        }
        self.events
    }
}

impl Follower {
    fn push(&mut self, event: Arc<Event>) {
        if let Some(trail) = &mut self.trail {
            if trail.add(&event) {
                self.wake.notify_one();
            }
            return;
        }
        if self.news.events.len() == MAX_UNREAD_EVENTS {
            self.news.events.pop_front();
            self.news.missed += 1;
        }
        self.news.events.push_back(event);
        self.wake.notify_one();
    }
}

impl Followers {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.followers.is_empty()
    }

    /// Adds a follower that has no root yet. `wake` is notified when it has news.
    pub(crate) fn add(&mut self, wake: Arc<Notify>) -> FollowerKey {
        self.followers.insert(Follower { wake, ..Follower::default() })
    }

    pub(crate) fn keep_roots(&mut self, key: FollowerKey) {
        self.followers[key].keeps_roots = true;
    }

    /// The follower's trail. From its first use on, the follower is that of a call.
    pub(crate) fn trail(&mut self, key: FollowerKey) -> &mut Trail {
        self.followers[key].trail.get_or_insert_with(|| {
            self.calls += 1;
            Box::default()
        })
    }

    /// Whether some follower takes all events, which a call does not.
    pub(crate) fn has_readers(&self) -> bool {
        self.followers.len() > self.calls
    }

    /// Whether a call waits for work in this cascade.
    pub(crate) fn has_call_in(&self, cascade: &CorrelationId) -> bool {
        self.by_cascade.of([cascade]).into_iter().any(|key| self.followers[key].trail.is_some())
    }

    pub(crate) fn root(&self, key: FollowerKey) -> Option<&AnyArtifact> {
        self.followers.get(key)?.root.as_ref()
    }

    pub(crate) fn remove(&mut self, key: FollowerKey) {
        self.calls -= usize::from(self.followers.get(key).is_some_and(|follower| follower.trail.is_some()));
        self.clear(key);
        self.followers.remove(key);
    }

    /// From now on the follower follows `root`, and unless it is a call's, knows nothing of what it followed before.
    pub(crate) fn set_root(&mut self, key: FollowerKey, root: &AnyArtifact) {
        if self.followers.get(key).is_some_and(|follower| follower.trail.is_none() && !follower.keeps_roots) {
            self.clear(key);
        }
        let Some(follower) = self.followers.get_mut(key) else { return };
        let earlier = follower.root.replace(root.clone());
        follower.earlier_roots.extend(earlier.map(|earlier| earlier.id().clone()));
        self.by_artifact.insert(root.id(), key);
        self.add_cascade(key, root.correlation_id());
    }

    /// Whether the follower's root is this very artifact, and not one that only has its id.
    pub(crate) fn has_root(&self, key: FollowerKey, artifact: &AnyArtifact) -> bool {
        self.root(key).is_some_and(|root| std::ptr::eq(root.header(), artifact.header()))
    }

    /// Whether the follower has been told of this artifact.
    pub(crate) fn knows(&self, key: FollowerKey, artifact: &ArtifactId) -> bool {
        self.followers.get(key).is_some_and(|follower| follower.artifacts.contains(artifact))
    }

    /// Follows descendants that were committed earlier, and gives those that the follower did not know.
    pub(crate) fn add_stored(&mut self, key: FollowerKey, mut artifacts: Vec<AnyArtifact>) -> Vec<AnyArtifact> {
        self.last_parents = None;
        artifacts.retain(|artifact| self.add_artifact(key, artifact));
        if let Some(trail) = self.followers.get_mut(key).and_then(|follower| follower.trail.as_mut()) {
            artifacts.iter().for_each(|artifact| _ = trail.add(&Event::Published(artifact.clone())));
        }
        artifacts
    }

    pub(crate) fn take_news(&mut self, key: FollowerKey) -> News {
        self.followers.get_mut(key).map(|follower| std::mem::take(&mut follower.news)).unwrap_or_default()
    }

    pub(crate) fn wake_all(&self) {
        self.followers.values().for_each(|follower| follower.wake.notify_one());
    }

    /// Gives an event to the followers that it concerns.
    pub(super) fn route(&mut self, event: &Event) {
        let keys = match event {
            Event::Published(artifact) => return self.announce(artifact),
            Event::RunStarted { run_id, inputs, .. } => self.add_run(run_id, inputs),
            Event::Text { run_id, group, .. } if !group.is_empty() => {
                let mut keys = self.by_artifact.of(group);
                keys.retain(|key| self.followers[*key].runs.contains(run_id));
                keys
            }
            Event::RunRetrying { run_id, .. }
            | Event::Text { run_id, .. }
            | Event::TextReset { run_id, .. }
            | Event::Token { run_id, .. }
            | Event::ToolCall { run_id, .. }
            | Event::RunWaiting { run_id, .. } => self.by_run.of([run_id]),
            Event::RunFinished(run) => {
                let keys = self.by_artifact.of(run.inputs());
                keys.iter().for_each(|key| self.add_cascade(*key, run.correlation_id()));
                keys
            }
            Event::Expired(expired) => self.by_artifact.of([expired.artifact()]),
            Event::Cancelled(cascade) => {
                let mut keys = self.by_cascade.of([cascade]);
                self.note_possible_end(&keys);
                keys.retain(|key| self.followers[*key].root.as_ref().is_some_and(|it| it.correlation_id() == cascade));
                keys
            }
            Event::Settled(cascade) => return self.note_possible_end(&self.by_cascade.of([cascade])),
            Event::Lagged(_) => return,
        };
        self.send(&keys, || event.clone());
    }

    /// An artifact that has been announced was withheld, which has no event.
    pub(crate) fn note_withheld(&mut self, withheld: &Withheld) {
        for key in self.by_artifact.of([withheld.artifact()]) {
            if let Some(trail) = &mut self.followers[key].trail {
                trail.add_withheld(withheld);
            }
        }
    }

    /// A run was stopped, which has no event.
    pub(crate) fn note_aborted(&mut self, run: &Run) {
        if !self.is_empty() {
            self.note_possible_end(&self.by_artifact.of(run.inputs.iter().map(AnyArtifact::id)));
        }
    }

    /// An attempt begins in this process, which may be before the store has told of its inputs.
    #[cfg(feature = "cluster")]
    pub(crate) fn note_attempt(&mut self, run: &Run) {
        if !self.is_empty() {
            run.inputs.iter().for_each(|input| self.announce(input));
            self.add_run(&run.id(), &run.inputs);
        }
    }

    /// Tells of an artifact once, however often it comes by.
    fn announce(&mut self, artifact: &AnyArtifact) {
        let mut keys = self.by_artifact.of([artifact.id()]);
        if let Some(origin) = &artifact.header().origin {
            self.last_parents.take_if(|(last, _)| !Arc::ptr_eq(last, origin));
            let look_up = || (origin.clone(), self.by_artifact.of(&origin.inputs));
            keys.extend(&self.last_parents.get_or_insert_with(look_up).1);
        }
        keys.retain(|key| self.add_artifact(*key, artifact));
        self.send(&keys, || Event::Published(artifact.clone()));
    }

    /// False if the follower knows the artifact already, or is gone.
    fn add_artifact(&mut self, key: FollowerKey, artifact: &AnyArtifact) -> bool {
        let is_new = self.followers.get_mut(key).is_some_and(|it| it.artifacts.insert(artifact.id().clone()));
        if is_new {
            self.by_artifact.insert(artifact.id(), key);
            self.add_cascade(key, artifact.correlation_id());
        }
        is_new
    }

    fn add_cascade(&mut self, key: FollowerKey, cascade: &CorrelationId) {
        if self.followers[key].cascades.insert(cascade.clone()) {
            self.by_cascade.insert(cascade, key);
        }
    }

    /// Has those who follow one of the inputs follow the run, and gives them.
    fn add_run(&mut self, run: &RunId, inputs: &[AnyArtifact]) -> Keys {
        let mut keys = self.by_artifact.of(inputs.iter().map(AnyArtifact::id));
        // A call needs only the end of a run, which finds it by the inputs.
        keys.retain(|key| self.followers[*key].trail.is_none());
        for key in &keys {
            self.followers[*key].runs.insert(run.clone());
            self.by_run.insert(run, *key);
        }
        keys
    }

    fn send(&mut self, keys: &Keys, event: impl FnOnce() -> Event) {
        if !keys.is_empty() {
            let event = Arc::new(event());
            keys.iter().for_each(|key| self.followers[*key].push(event.clone()));
        }
    }

    fn note_possible_end(&mut self, keys: &Keys) {
        for key in keys {
            let follower = &mut self.followers[*key];
            follower.news.may_have_ended = true;
            follower.wake.notify_one();
        }
    }

    /// Takes a follower out of the indexes, and drops its news.
    fn clear(&mut self, key: FollowerKey) {
        let Some(follower) = self.followers.get_mut(key) else { return };
        let emptied = Follower { wake: follower.wake.clone(), ..Follower::default() };
        let Follower { root, earlier_roots, artifacts, runs, cascades, .. } = std::mem::replace(follower, emptied);
        self.by_artifact.remove(artifacts.iter().chain(&earlier_roots).chain(root.as_ref().map(AnyArtifact::id)), key);
        self.by_run.remove(&runs, key);
        self.by_cascade.remove(&cascades, key);
        self.last_parents = None;
    }
}

/// The followers of each artifact, run or cascade.
struct Index<Id>(HashMap<Id, Keys>);

impl<Id> Default for Index<Id> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<Id: Clone + Eq + Hash + 'static> Index<Id> {
    fn insert(&mut self, id: &Id, key: FollowerKey) {
        self.0.entry(id.clone()).or_default().insert(key);
    }

    fn remove<'a>(&mut self, ids: impl IntoIterator<Item = &'a Id>, key: FollowerKey) {
        for id in ids {
            if self.0.get_mut(id).is_some_and(|keys| keys.remove(&key) && keys.is_empty()) {
                self.0.remove(id);
            }
        }
    }

    /// Those who follow any of `ids`.
    fn of<'a>(&self, ids: impl IntoIterator<Item = &'a Id>) -> Keys {
        ids.into_iter().filter_map(|id| self.0.get(id)).flatten().copied().collect()
    }
}

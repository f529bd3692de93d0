//! A flock whose every output spells out what it was made from.

use flock::prelude::*;
use flock::store::Query;
use flock::{AnyArtifact, ArtifactId, BoxError, Error, ExpiryReason, FlockBuilder, Report};

use crate::pairing::Home;
use crate::scene::sleep_ms;

macro_rules! texts {
    ($($name:ident)*) => {$(
        #[flock_type]
        pub(super) struct $name(pub(super) String);
    )*};
}

texts!(Brief Draft Style Facts Review Note Item Verdict Paid Total);

fn text(artifact: &AnyArtifact) -> String {
    artifact.to_json().unwrap().as_str().unwrap().to_owned()
}

/// An output says who made it of what, as in `style(ann(b))`. An item of a fan-out has its number after that.
///
/// Runs that start together end in an order that differs from agent to agent.
async fn quote_inputs(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let (agent, inputs) = (request.contract().agent(), Vec::from_iter(request.artifacts().iter().map(text)));
    let made = format!("{agent}({})", inputs.join(" "));
    sleep_ms(made.bytes().fold(0, |sum, byte| (sum * 31 + u64::from(byte)) % 37) + 1).await;
    let mut reply = EngineReply::new();
    for output in request.contract().outputs() {
        let values = match *output.count().start() {
            _ if agent == "each" => inputs.iter().map(|input| format!("each({input})")).collect(),
            0 | 1 => vec![made.clone()],
            count => (0..count).map(|item| format!("{made}{item}")).collect(),
        };
        for value in values {
            reply = reply.with_json(output, &value.into())?;
        }
    }
    Ok(reply)
}

pub(super) struct Stage<'a, H> {
    home: &'a mut H,
    builder: fn() -> FlockBuilder,
    flock: Option<Flock>,
}

impl<'a, H: Home> Stage<'a, H> {
    pub(super) async fn new(home: &'a mut H, builder: fn() -> FlockBuilder) -> Self {
        let flock = Some(home.open(builder().engine(quote_inputs)).await);
        Self { home, builder, flock }
    }

    pub(super) fn flock(&self) -> &Flock {
        self.flock.as_ref().unwrap()
    }

    pub(super) async fn publish(&self, value: impl FlockType) {
        self.flock().publish(value).correlation_id("case").await.unwrap();
    }

    pub(super) async fn rest(&mut self) -> Report {
        for pause in [0, 20, 20, 45] {
            sleep_ms(pause).await;
            let flock = self.flock.take().unwrap();
            self.flock = Some(self.home.perhaps_restart(flock, (self.builder)().engine(quote_inputs)).await);
        }
        self.flock().run_until_idle().await.unwrap_or_else(|failed| failed.report().clone())
    }

    /// Sorted, once all is at rest.
    pub(super) async fn made_by(&mut self, agent: &str) -> Vec<String> {
        self.rest().await;
        let mut texts: Vec<_> =
            self.flock().query(Query::new().produced_by(agent)).await.unwrap().iter().map(text).collect();
        texts.sort_unstable();
        texts
    }

    pub(super) async fn id_of(&self, wanted: &str) -> ArtifactId {
        self.flock().query(Query::new()).await.unwrap().iter().find(|it| text(it) == wanted).unwrap().id().clone()
    }

    pub(super) async fn reply(&self, to: &str, verdict: &str) {
        self.flock().publish(Verdict(verdict.into())).reply_to(self.id_of(to).await).await.unwrap();
    }

    /// What a verdict that names nothing could have meant, whether it is refused or dropped.
    pub(super) async fn candidates_of(&mut self, verdict: &str) -> Vec<ArtifactId> {
        let mut candidates = match self.flock().publish(Verdict(verdict.into())).correlation_id("case").await {
            Err(Error::Ambiguous { candidates, .. }) => candidates,
            published => self.dropped_for(published.unwrap().id()).await,
        };
        candidates.sort_by_key(ToString::to_string);
        candidates
    }

    pub(super) async fn dropped_for(&mut self, verdict: &ArtifactId) -> Vec<ArtifactId> {
        self.rest().await;
        let explanation = self.flock().explain("pay", verdict).await.unwrap();
        let [flock::Reason::Expired(expired)] = explanation.reasons() else { panic!("{explanation}") };
        assert_eq!(expired.reason(), ExpiryReason::Ambiguous);
        assert!(expired.to_string().contains(&format!("`{}`", expired.candidates()[1])), "{expired}");
        assert!(expired.to_string().ends_with("say which it answers with `reply_to`"), "{expired}");
        expired.candidates().to_vec()
    }
}

pub(super) fn brief() -> Brief {
    Brief("b".into())
}

//! An entry of the memory store's log of records.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use crate::data::artifact::Origin;
use crate::data::lineage::Lineage;
use crate::store::{RunEnd, RunRecord};
use crate::{AnyArtifact, Expired, Withheld};

#[derive(Clone)]
pub(super) enum Record {
    /// A run that made one output in its first attempt, and has nothing else to tell. The output's header has the rest
    /// of its record, so this takes a quarter of the memory.
    PlainRun {
        output: AnyArtifact,
        took_micros: u32,
        gate: u16,
    },
    Run(Box<RunRecord>),
    Aborted(Box<RunRecord>),
    Expired(Box<Expired>),
    Withheld(Box<Withheld>),
}

impl Record {
    /// `first_output` is the first of the artifacts that the run has published.
    #[inline]
    pub(super) fn of_run(run: &RunRecord, first_output: Option<&AnyArtifact>) -> Self {
        first_output.and_then(|output| Self::plain(run, output)).unwrap_or_else(|| Self::Run(Box::new(run.clone())))
    }

    /// `None` unless [`as_run`](Self::as_run) would give all of `run` back.
    #[inline]
    fn plain(run: &RunRecord, output: &AnyArtifact) -> Option<Self> {
        let RunRecord {
            origin,
            lineage,
            outputs,
            started_at,
            finished_at,
            attempts,
            gate,
            is_reentry,
            failure,
            metadata,
        } = run;
        let header = output.header();
        let is_plain = *attempts == 1 && !is_reentry && failure.is_none() && metadata.is_none();
        let is_in_header = matches!(&outputs[..], [only] if *only == header.id)
            && header.origin.as_ref().is_some_and(|own| Arc::ptr_eq(own, origin))
            && Arc::ptr_eq(&header.lineage, lineage)
            && header.created_at == *finished_at;
        let took_micros = u32::try_from(finished_at.unix_micros() - started_at.unix_micros()).ok()?;
        (is_plain && is_in_header).then(|| Self::PlainRun { output: output.clone(), took_micros, gate: *gate })
    }

    /// The record, if this is a run that has come to its own end.
    pub(super) fn as_run(&self) -> Option<Cow<'_, RunRecord>> {
        match self {
            Self::PlainRun { output, took_micros, gate } => {
                let header = output.header();
                let origin: Arc<Origin> = header.origin.clone()?;
                Some(Cow::Owned(RunRecord {
                    outputs: [header.id.clone()].into(),
                    started_at: header.created_at.before(Duration::from_micros((*took_micros).into())),
                    gate: *gate,
                    ..RunRecord::new(origin, header.lineage.clone(), header.created_at)
                }))
            }
            Self::Run(run) => Some(Cow::Borrowed(run)),
            Self::Aborted(_) | Self::Expired(_) | Self::Withheld(_) => None,
        }
    }

    /// Calls `read` if this is the end of a run, whether its own or an abort.
    pub(super) fn read_end<R>(&self, position: i64, read: impl FnOnce(RunEnd<&RunRecord>) -> R) -> Option<R> {
        match self {
            Self::Aborted(run) => Some(read(RunEnd { position, run, is_aborted: true })),
            _ => Some(read(RunEnd { position, run: &*self.as_run()?, is_aborted: false })),
        }
    }

    pub(super) fn lineage(&self) -> &Lineage {
        match self {
            Self::PlainRun { output, .. } => &output.header().lineage,
            Self::Run(run) | Self::Aborted(run) => &run.lineage,
            Self::Expired(expired) => &expired.lineage,
            Self::Withheld(withheld) => &withheld.lineage,
        }
    }
}

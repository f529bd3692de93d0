//! Reads the blackboard, whatever its store.

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use super::Flock;
use crate::data::record::RunRecord;
use crate::data::visibility::ReaderIdentity;
use crate::store::{Query, RunQuery, Scan, Summary};
use crate::{AnyArtifact, Artifact, ArtifactId, CorrelationId, Error, FlockType, Result};

impl<W> Flock<W> {
    /// Every artifact of type `T`, oldest first.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// # let flock = Counting::builder().build().await?;
    /// flock.publish(Text("to be or not".into())).await?;
    /// flock.run_until_idle().await?;
    /// let words = flock.get_by_type::<Words>().await?;
    /// assert_eq!((words[0].0, words[0].produced_by()), (4, "counter"));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::Unreadable`] if a stored one is no valid `T` any more. To skip such artifacts, use
    ///   [`query`](Self::query) and [`parse`](AnyArtifact::parse).
    /// - [`Error::Store`] if the store cannot be read.
    pub async fn get_by_type<T: FlockType>(&self) -> Result<Vec<Artifact<T>>> {
        self.query_as(Query::new()).await
    }

    /// Like [`get_by_type`](Self::get_by_type), in one cascade. An unknown cascade has no artifacts.
    ///
    /// # Errors
    ///
    /// Those of [`get_by_type`](Self::get_by_type).
    pub async fn get_in_cascade<T: FlockType>(&self, cascade: impl Into<CorrelationId>) -> Result<Vec<Artifact<T>>> {
        self.query_as(Query::new().correlation_id(cascade)).await
    }

    async fn query_as<T: FlockType>(&self, query: Query) -> Result<Vec<Artifact<T>>> {
        let mut parsed = Vec::new();
        self.for_each_match(query.of::<T>(), |artifact| artifact.into_parsed().map(|it| parsed.push(it))).await?;
        Ok(parsed)
    }

    async fn for_each_match(&self, query: Query, mut visit: impl FnMut(AnyArtifact) -> Result<()>) -> Result<()> {
        let store = self.runtime().store();
        let mut scan = store.scan(&query).await?;
        while let Some(page) = store.next_page(&query, &mut scan).await? {
            page.into_iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// The artifacts that match, of any type. [`AnyArtifact::downcast`] gives the typed value of one.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// use flock::store::Query;
    ///
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// # let flock = Counting::builder().build().await?;
    /// flock.publish(Text("to be or not".into())).tags(["play"]).await?;
    /// flock.publish(Text("milk and eggs".into())).await?;
    /// let plays = flock.query(Query::new().of::<Text>().tags(["play"])).await?;
    /// assert_eq!(plays.len(), 1);
    /// assert_eq!(plays[0].parse::<Text>()?.0, "to be or not");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Store`] if the store cannot be read.
    pub async fn query(&self, query: Query) -> Result<Vec<AnyArtifact>> {
        self.runtime().store().artifacts(&query).await
    }

    /// The artifacts that match, read a page at a time.
    ///
    /// # Errors
    ///
    /// The last item is [`Error::Store`] if the store cannot be read.
    pub fn stream(&self, query: Query) -> BoxStream<'static, Result<AnyArtifact>> {
        let start = (self.runtime().clone(), query, None::<Scan>);
        let pages = stream::try_unfold(start, |(runtime, query, scan)| async move {
            let mut scan = match scan {
                Some(scan) => scan,
                None => runtime.store().scan(&query).await?.with_later_commits(&query),
            };
            let page = runtime.store().next_page(&query, &mut scan).await?;
            Ok::<_, Error>(page.map(|page| (stream::iter(page.into_iter().map(Ok)), (runtime, query, Some(scan)))))
        });
        pages.try_flatten().boxed()
    }

    /// Counts the artifacts that match. It reads each of them.
    ///
    /// # Errors
    ///
    /// [`Error::Store`] if the store cannot be read.
    pub async fn summary(&self, query: Query) -> Result<Summary> {
        let mut summary = Summary::default();
        let count = |artifact| {
            summary.add(&artifact);
            Ok(())
        };
        self.for_each_match(query, count).await?;
        Ok(summary)
    }

    /// The runs that have ended and that match.
    ///
    /// # Errors
    ///
    /// [`Error::Store`] if the store cannot be read.
    pub async fn runs(&self, query: RunQuery) -> Result<Vec<RunRecord>> {
        self.runtime().store().runs(&query).await
    }

    /// The runs that have consumed an artifact, successfully or not.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownArtifact`] if no artifact has this id, and [`Error::Store`] if the store cannot be read.
    pub async fn consumptions(&self, artifact: impl Into<ArtifactId>) -> Result<Vec<RunRecord>> {
        let artifact = self.artifact(artifact.into()).await?;
        let mut runs = self.runs(RunQuery::new().correlation_id(artifact.correlation_id())).await?;
        runs.retain(|run| run.inputs().contains(artifact.id()));
        Ok(runs)
    }

    pub(super) async fn artifact(&self, id: ArtifactId) -> Result<AnyArtifact> {
        self.query(Query::new().ids([&id])).await?.pop().ok_or(Error::UnknownArtifact(id))
    }

    /// Keeps the ids of the artifacts that `reader` may see.
    pub(crate) async fn visible_ids(
        &self,
        reader: Option<&ReaderIdentity>,
        ids: Vec<ArtifactId>,
    ) -> Result<Vec<ArtifactId>> {
        let Some(reader) = reader.filter(|_| !ids.is_empty()) else { return Ok(ids) };
        let found = self.query(Query::new().ids(&ids)).await?;
        let visible = found.iter().filter(|artifact| reader.sees(artifact.visibility()));
        Ok(visible.map(|artifact| artifact.id().clone()).collect())
    }
}

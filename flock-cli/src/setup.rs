//! Gives a builder what the options say.

use std::path::Path;

use flock_core::BoxError;
use flock_core::testing::Invented;
use flock_core::unstable::OperatorBuilder;
use flock_engines::Llm;
use flock_stores::Sqlite;

use crate::arguments::Options;

type Ready = Result<OperatorBuilder, BoxError>;

impl Options {
    pub(crate) async fn to_run(&self, flock: OperatorBuilder) -> Ready {
        self.with_model(self.with_any_store(flock).await?)
    }

    pub(crate) async fn to_resume(&self, flock: OperatorBuilder) -> Ready {
        self.with_model(self.with_store(flock).await?)
    }

    pub(crate) fn with_model(&self, flock: OperatorBuilder) -> Ready {
        let OperatorBuilder(mut builder) = match self.model.as_deref() {
            Some("invented") => {
                OperatorBuilder(flock.0.engine(Invented::default()).decision_model(Invented::default()))
            }
            Some(model) => OperatorBuilder(flock.0.engine(Llm::new(model))),
            None => flock.default_engine(Llm::from_env(), std::env::var_os("DEFAULT_MODEL").is_some()),
        };
        builder = self.concurrency.into_iter().fold(builder, |builder, runs| builder.max_concurrency(runs));
        #[cfg(feature = "mcp")]
        for (name, server) in &self.mcp {
            use flock_engines::McpServer;
            let words = shlex::split(server).unwrap_or_default();
            builder = match words.split_first().ok_or_else(|| format!("`--mcp {name}=` needs a command or a URL"))? {
                _ if server.starts_with("http://") || server.starts_with("https://") => {
                    builder.mcp(name, McpServer::http(server))
                }
                (program, arguments) => builder.mcp(name, McpServer::stdio(program, arguments)),
            };
        }
        Ok(OperatorBuilder(builder))
    }

    /// For a command that has no use for an empty store.
    pub(crate) async fn with_store(&self, flock: OperatorBuilder) -> Ready {
        match &self.store {
            Some(path) if !path.contains("://") && !Path::new(path).exists() => {
                Err(format!("there is no store {path}").into())
            }
            _ => self.with_durable_store(flock).await,
        }
    }

    pub(crate) async fn with_durable_store(&self, flock: OperatorBuilder) -> Ready {
        let flock = self.with_any_store(flock).await?;
        if flock.is_durable() { Ok(flock) } else { Err("this command needs a store: name it with `--store`".into()) }
    }

    async fn with_any_store(&self, OperatorBuilder(builder): OperatorBuilder) -> Ready {
        let is_postgres = |place: &String| place.starts_with("postgres://") || place.starts_with("postgresql://");
        if self.board.is_some() && !self.store.as_ref().is_some_and(is_postgres) {
            return Err("`--board` names a board in PostgreSQL: give `--store` a postgres:// URL".into());
        }
        let Some(place) = &self.store else { return Ok(OperatorBuilder(builder)) };
        Ok(OperatorBuilder(match place.split_once("://") {
            None => builder.store(Sqlite::open(place).await?),
            #[cfg(feature = "postgres")]
            Some(("postgres" | "postgresql", _)) => {
                let store = flock_stores::Postgres::connect(place).await?;
                builder.store(self.board.iter().fold(store, flock_stores::Postgres::board))
            }
            // The rest of a URL may hold a password.
            Some((scheme, _)) => {
                let known = "the path of a SQLite file, or a postgres:// URL if the `postgres` feature is on";
                return Err(format!("`--store` takes {known}, and not {scheme}://").into());
            }
        }))
    }
}

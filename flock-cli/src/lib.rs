//! A command line for any flock, and the `flock` command, which has it for a TOML `file`.
//!
//! `arguments` says what there is, and `setup` applies the options to the builder. `run` feeds the records of its
//! input to the flock, except those whose stored results it may `reuse`. The other commands `describe` the flock,
//! `inspect` its store or its `traces`, work off its `inbox`, or `maintain` the store, and `eval` scores it. `mcp`
//! serves it to an MCP client.

mod arguments;
mod describe;
mod eval;
mod file;
mod inbox;
mod inspect;
mod maintain;
mod mcp;
mod reuse;
mod run;
mod setup;
mod terminal;
mod traces;

use std::process::ExitCode;

use clap::Parser;
use flock_core::unstable::OperatorBuilder;
use flock_core::{BoxError, FlockBuilder};
use flock_server::{Identity, Server};

use crate::arguments::{Arguments, Command, Options, Serve};

type Exit = Result<ExitCode, BoxError>;

/// What the `flock` command calls. It is not public API.
#[doc(hidden)]
pub mod unstable {
    pub use crate::file::main;
}

/// Makes a program the command line of a flock. Return its result from `main`.
///
/// It reads the process's arguments, and gives the builder a model, a store and limits as those say.
pub async fn cli<W>(builder: FlockBuilder<W>) -> ExitCode {
    let Arguments { command, options } = Arguments::parse();
    terminal::conclude(execute(command, options, OperatorBuilder::new(builder)).await)
}

async fn execute(command: Command, options: Options, flock: OperatorBuilder) -> Exit {
    match command {
        Command::Run(arguments) => run::run(arguments, options.to_run(flock.for_batch_job()).await?).await,
        Command::Eval(arguments) => eval::eval(*arguments, options, flock).await,
        Command::Serve(arguments) => serve(arguments, options.to_run(flock).await?).await,
        Command::Mcp => mcp::serve(options, flock).await,
        Command::Retry { cascade } => run::retry(cascade, options.to_resume(flock.for_batch_job()).await?).await,
        Command::Rerun(arguments) => run::rerun(arguments, options.to_resume(flock.for_batch_job()).await?).await,
        Command::Graph { format } => describe::graph(format, flock).await,
        Command::Check => describe::check(options.with_model(flock)?),
        Command::List => describe::list(flock).await,
        Command::Schema { name } => describe::schema(name, flock).await,
        Command::Prompt { agent, inputs } => describe::prompt(&agent, &inputs, options.with_model(flock)?).await,
        Command::Status { cascade } => inspect::status(cascade, options.with_store(flock).await?).await,
        Command::Explain { artifact, agent } => {
            inspect::explain(&artifact, agent, options.with_store(flock).await?).await
        }
        Command::Inbox { cascade, json } => inbox::list(cascade, json, options.with_store(flock).await?).await,
        Command::Answer(arguments) => inbox::answer(arguments, options.with_store(flock).await?).await,
        Command::ResetBudget => maintain::reset_budget(options.with_store(flock).await?).await,
        Command::Cancel { cascade } => maintain::cancel(&cascade, options.with_store(flock).await?).await,
        Command::Prune { older_than } => maintain::prune(older_than, options.with_store(flock).await?).await,
        Command::Import { python_store, rename } => maintain::import(python_store, rename, &options, flock).await,
        Command::Traces(arguments) => traces::show(arguments),
    }
}

async fn serve(Serve { bind, allow_anonymous, allow_host, mcp_path }: Serve, mut flock: OperatorBuilder) -> Exit {
    // The store then says by which definition and model each run was made, so that `run` can reuse what this finishes.
    flock.keep_ledger()?;
    let mut server = allow_host.into_iter().fold(Server::new(flock.0.build().await?).bind(bind), Server::allow_host);
    if let Ok(token) = std::env::var("FLOCK_TOKEN") {
        server = server.token(token, Identity::operator());
    }
    server = mcp_path.into_iter().fold(server, Server::mcp);
    server.allow_anonymous(allow_anonymous).run().await?;
    Ok(ExitCode::SUCCESS)
}

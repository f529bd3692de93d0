//! The commands and their options. The doc comments are the help.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use flock_core::unstable::input;

use crate::eval::Eval;

/// Runs and inspects a flock of agents.
#[derive(Parser)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Args)]
pub(crate) struct Options {
    /// The model of the agents that name none, such as openai/gpt-4.1. `invented` makes outputs up, for a dry run
    #[arg(long, global = true)]
    pub(crate) model: Option<String>,
    /// A SQLite file or a postgres:// URL. By default nothing outlives the process
    #[arg(long, global = true, env = "FLOCK_STORE", hide_env_values = true)]
    pub(crate) store: Option<String>,
    /// Which board of a PostgreSQL store to use
    #[arg(long, global = true, env = "FLOCK_BOARD", value_name = "NAME")]
    pub(crate) board: Option<String>,
    /// How many runs may execute at once. For `run` the default is 64
    #[arg(long, global = true, value_name = "RUNS")]
    pub(crate) concurrency: Option<usize>,
    /// An MCP server that agents name: its command, or its URL
    #[cfg(feature = "mcp")]
    #[arg(long, global = true, value_name = "NAME=SERVER", value_parser = pair)]
    pub(crate) mcp: Vec<(String, String)>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Publishes each record of JSON, JSON Lines, CSV or TSV, and prints the outputs as JSON Lines
    Run(Run),
    /// Scores an agent or the workflow on a file of cases, and exits with 1 on a regression
    Eval(Box<Eval>),
    /// Serves the REST API and the dashboard. FLOCK_TOKEN sets the operator's token
    Serve(Serve),
    /// Serves each input type as a tool to an MCP client, on standard input and output
    Mcp,
    /// Prints who feeds whom
    Graph {
        #[arg(long, value_enum, default_value = "mermaid", ignore_case = true)]
        format: GraphFormat,
    },
    /// Checks the wiring, without a model or a store
    Check,
    /// Lists the inputs, outputs and agents
    List,
    /// Prints the JSON Schema of a type, or those of all
    Schema {
        #[arg(value_name = "TYPE")]
        name: Option<String>,
    },
    /// Prints what an agent would send to its model
    Prompt {
        agent: String,
        /// Each of its inputs as JSON. By default they are made up
        #[arg(value_name = "JSON")]
        inputs: Vec<String>,
    },
    /// Says where a cascade stands, or sums up the store
    Status {
        /// A correlation id
        cascade: Option<String>,
    },
    /// Says why an agent did or did not fire on an artifact
    Explain {
        /// The artifact's id
        artifact: String,
        /// By default each that consumes its type
        #[arg(long)]
        agent: Option<String>,
    },
    /// Lists the questions and tool calls that wait for a person, oldest first
    Inbox {
        /// Only those of this correlation id
        cascade: Option<String>,
        /// Prints JSON Lines, with the schema of each answer
        #[arg(long)]
        json: bool,
    },
    /// Answers a question of the inbox, without running any agent
    Answer(Answer),
    /// Runs what has failed again, and finishes all that is unfinished
    Retry {
        /// Only the failures of this correlation id
        cascade: Option<String>,
    },
    /// Runs a stored cascade again as a new one, and reuses what does not follow from `--from` or `--replace`
    Rerun(crate::run::Rerun),
    /// Stops a cascade for good, without running any agent
    Cancel {
        /// A correlation id
        cascade: String,
    },
    /// Sets what counts against the flock's own budget back to zero
    ResetBudget,
    /// Removes the finished cascades in which nothing has happened for a while
    Prune {
        /// Such as 30d
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        older_than: Duration,
    },
    /// Copies a SQLite file of Python Flock into the store
    Import {
        python_store: PathBuf,
        /// Gives a type another name, such as __main__.Note=Note
        #[arg(long, value_name = "OLD=NEW", value_parser = pair)]
        rename: Vec<(String, String)>,
    },
    /// Lists the newest traces, or shows one
    Traces(Traces),
}

#[derive(Args)]
pub(crate) struct Run {
    /// By default, or for `-`, standard input
    pub(crate) input: Option<PathBuf>,
    /// The type of every record. A flock with one input needs none
    #[arg(long = "type", value_name = "TYPE")]
    pub(crate) type_name: Option<String>,
    /// Each record is {"type": .., "payload": ..}, and may have a "correlation_id", "tags" and a "topic". This is the
    /// default for a flock with several inputs
    #[arg(long, conflicts_with = "type_name")]
    pub(crate) envelopes: bool,
    /// By default the name of the file says, or else its start
    #[arg(long, value_enum, ignore_case = true)]
    pub(crate) format: Option<InputFormat>,
    /// The decimal mark of a table, where a number such as 1.234 could be read in two ways
    #[arg(long, value_enum, ignore_case = true, value_name = "MARK")]
    pub(crate) decimal: Option<Decimal>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum InputFormat {
    Json,
    Jsonl,
    Csv,
    Tsv,
}

impl From<InputFormat> for input::Format {
    fn from(format: InputFormat) -> Self {
        match format {
            InputFormat::Json => Self::Json,
            InputFormat::Jsonl => Self::Jsonl,
            InputFormat::Csv => Self::Csv,
            InputFormat::Tsv => Self::Tsv,
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Decimal {
    Point,
    Comma,
}

impl From<Decimal> for input::Decimal {
    fn from(mark: Decimal) -> Self {
        match mark {
            Decimal::Point => Self::Point,
            Decimal::Comma => Self::Comma,
        }
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("verdict").required(true).args(["json", "approve", "deny"]))]
pub(crate) struct Answer {
    /// Its id, as `inbox` lists it
    pub(crate) question: String,
    /// The answer
    #[arg(allow_negative_numbers = true)]
    pub(crate) json: Option<String>,
    /// Lets a tool call execute
    #[arg(long)]
    approve: bool,
    /// Refuses a tool call. The model is told the reason
    #[arg(long, value_name = "REASON")]
    pub(crate) deny: Option<String>,
    /// Records who answers
    #[arg(long, value_name = "NAME")]
    pub(crate) by: Option<String>,
}

#[derive(Args)]
pub(crate) struct Serve {
    #[arg(long, default_value = "127.0.0.1:8344", value_name = "ADDRESS")]
    pub(crate) bind: String,
    /// Lets callers without a token in, on any address
    #[arg(long)]
    pub(crate) allow_anonymous: bool,
    /// Answers to this host name too
    #[arg(long, value_name = "NAME")]
    pub(crate) allow_host: Vec<String>,
    /// Also serves MCP at this path, such as /mcp
    #[arg(long, value_name = "PATH")]
    pub(crate) mcp_path: Option<String>,
}

#[derive(Args)]
pub(crate) struct Traces {
    /// The id of a trace or a cascade, whose spans to show
    pub(crate) id: Option<String>,
    #[arg(long, env = "FLOCK_TRACE_PATH", default_value = ".flock/traces.db")]
    pub(crate) path: PathBuf,
    /// Runs one SELECT on the table `spans`
    #[arg(long, conflicts_with = "id")]
    pub(crate) sql: Option<String>,
    /// Prints every span as JSON Lines
    #[arg(long, conflicts_with_all = ["id", "sql"])]
    pub(crate) export: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum GraphFormat {
    Mermaid,
    Dot,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("it lacks a `=`")
}

//! A planner fans out, each researcher calls an MCP tool and a Rust tool, and all stay under a budget.
//!
//! ```text
//! cargo run --features mcp --example research                                  # from the recording, offline
//! DEFAULT_MODEL=openai/gpt-4.1 cargo run --features mcp --example research     # needs Node.js for the server
//! DEFAULT_MODEL=.. cargo run --features mcp --example research -- --record     # makes the recording anew
//! ```

use flock::engines::McpServer;
use flock::prelude::*;
use flock::testing::{Recorder, Replay};
use flock::{Budget, Console, Context, Engine, FlockBuilder};

const NOTES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/research/notes");
const RECORDING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/research/recording.jsonl");

#[flock_type]
struct Question {
    text: String,
    files: Vec<String>,
}

#[flock_type]
enum Investment {
    Solar,
    Insulation,
}

#[flock_type]
struct Source {
    investment: Investment,
    /// One of the files.
    #[flock(pattern = r"^[a-z]+\.txt$")]
    file: String,
}

#[flock_type]
struct Finding {
    investment: Investment,
    /// As the tool `price` gave it.
    cost: u32,
    /// As the file gave it.
    #[flock(range(min = 1))]
    savings_per_year: u32,
}

#[flock_type]
struct Advice(String);

/// Gives the cost of an investment.
#[flock_tool]
async fn price(investment: Investment) -> String {
    let euros = match investment {
        Investment::Solar => 12_000,
        Investment::Insulation => 4_500,
    };
    format!("The cost is {euros} euros.")
}

/// Lists each file that the question needs.
#[agent(consumes(Question), publishes(Source, fan_out = 2..=4))]
struct Planner;

/// Read the file with `read_text_file` to learn the savings. Call `price` to learn the cost.
#[agent(consumes(Source), publishes(Finding), mcp("notes", allow("read_text_file")), tools(price))]
struct Researcher;

#[agent(consumes(Question, all(Finding)), publishes(Advice))]
async fn adviser(_question: &Question, findings: Vec<Finding>) -> Advice {
    let mut years: Vec<_> = findings.iter().map(|it| (it.cost.div_ceil(it.savings_per_year), &it.investment)).collect();
    years.sort_by_key(|(years, _)| *years);
    Advice(years.iter().map(|(years, investment)| format!("{investment:?} pays back in {years} years.\n")).collect())
}

#[workflow(inputs(Question), agents(Planner, Researcher, adviser), outputs(Advice))]
struct Research;

fn builder(engine: impl Engine) -> FlockBuilder<Research> {
    let notes = McpServer::stdio("npx", ["--yes", "@modelcontextprotocol/server-filesystem", NOTES]);
    let budget = Budget::new().runs(10).tokens(20_000);
    Research::builder().engine(engine).mcp("notes", notes).context(Context::none()).cascade_budget(budget)
}

async fn research(builder: FlockBuilder<Research>) -> flock::Result<(String, flock::Usage)> {
    let flock = builder.build().await?;
    let files = ["solar.txt", "insulation.txt"].map(String::from).into();
    let advice: Advice = flock.call(Question { text: "Which investment pays back sooner?".into(), files }).await?;
    Ok((advice.0, flock.shutdown().await?.usage()))
}

#[tokio::main]
async fn main() -> flock::Result<()> {
    let builder = match std::env::args().nth(1).as_deref() {
        Some("--record") => builder(Recorder::create(RECORDING, Llm::from_env())?),
        Some(_) => return Err(flock::Error::Other("the only option is `--record`".into())),
        None if std::env::var_os("DEFAULT_MODEL").is_some() => builder(Llm::from_env()),
        None => builder(Replay::open(RECORDING)?),
    };
    let (answer, usage) = research(builder.component(Console::new())).await?;
    println!("{answer}({usage})");
    Ok(())
}

#[cfg(test)]
mod tests {
    use flock::FailureKind;

    use super::*;

    #[tokio::test]
    async fn the_recording_gives_the_advice() {
        let (answer, usage) = research(builder(Replay::open(RECORDING).unwrap())).await.unwrap();
        assert_eq!(answer, "Insulation pays back in 5 years.\nSolar pays back in 8 years.\n");
        assert!(usage.calls() >= 7, "{usage}");
    }

    #[tokio::test]
    async fn a_small_budget_stops_the_research() {
        let small = builder(Replay::open(RECORDING).unwrap()).cascade_budget(Budget::new().tokens(500));
        let Err(flock::Error::RunsFailed(failed)) = research(small).await else { panic!("it went over its budget") };
        assert!(failed.report().failures().iter().all(|failure| failure.kind() == FailureKind::Budget));
    }
}

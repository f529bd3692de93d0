//! The `flock` command: the same commands for a TOML file, and `init`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use flock_core::unstable::OperatorBuilder;
use flock_core::{Definition, Registry};

use crate::arguments::{Command, Options};
use crate::{Exit, terminal};

/// Runs and inspects a flock of agents that a TOML file defines.
#[derive(Parser)]
#[command(name = "flock", version)]
struct Arguments {
    #[command(subcommand)]
    command: FileCommand,
    /// The definition of the flock
    #[arg(short, long, global = true, env = "FLOCK_FILE", default_value = "flock.toml")]
    file: PathBuf,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum FileCommand {
    /// Writes a definition to start from
    Init,
    #[command(flatten)]
    Other(Command),
}

/// The whole of the command.
pub async fn main() -> ExitCode {
    terminal::conclude(execute(Arguments::parse()).await)
}

async fn execute(Arguments { command, file, options }: Arguments) -> Exit {
    match command {
        FileCommand::Init => init(&file),
        FileCommand::Other(Command::Traces(arguments)) => crate::traces::show(arguments),
        FileCommand::Other(Command::Run(run))
            if run.input.iter().any(|it| it.extension().is_some_and(|it| it == "toml")) =>
        {
            Err("that is a definition, and `run` takes records: write `flock --file my.toml run records.jsonl`".into())
        }
        FileCommand::Other(_) if !file.exists() => Err(format!(
            "there is no {}: name a definition with `--file`, or start one with `flock init`",
            file.display()
        )
        .into()),
        FileCommand::Other(command) => {
            crate::execute(command, options, OperatorBuilder(Definition::open(file)?.builder(&Registry::new())?)).await
        }
    }
}

fn init(path: &Path) -> Exit {
    let written = std::fs::File::create_new(path).and_then(|mut file| file.write_all(include_bytes!("starter.toml")));
    written.map_err(|error| format!("cannot make {}: {error}", path.display()))?;
    terminal::tell(format_args!("Wrote {}. Its first lines say how to run it.", path.display()));
    Ok(ExitCode::SUCCESS)
}

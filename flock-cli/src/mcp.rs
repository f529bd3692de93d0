//! `mcp`: serves the flock to the client that has started the process.

use std::fs::File;
use std::io;
use std::process::ExitCode;

use flock_core::store::RunRecord;
use flock_core::unstable::OperatorBuilder;
use flock_core::{Flock, FlockComponent};
use flock_server::unstable::{serve_mcp, termination};
use tokio::io::AsyncRead;
use tokio_util::io::SyncIoBridge;

use crate::Exit;
use crate::arguments::Options;
use crate::terminal::tell;

const BUFFER_BYTES: usize = 64 << 10;

pub(crate) async fn serve(options: Options, flock: OperatorBuilder) -> Exit {
    let (input, output) = take_standard_streams()?;
    let stop = termination()?;
    let mut flock = options.to_run(flock).await?;
    // As for `serve`, so that `run` can reuse what this finishes.
    flock.keep_ledger()?;
    let flock = flock.0.component(FailureLog).build().await?;
    serve_mcp(flock, read_in_thread(input), tokio::fs::File::from_std(output), stop).await?;
    Ok(ExitCode::SUCCESS)
}

/// Keeps standard input and output for the protocol. From then on, whatever an agent or a program that it starts
/// prints goes to standard error, and what they read is empty.
#[cfg(unix)]
fn take_standard_streams() -> io::Result<(File, File)> {
    use std::os::fd::AsFd;

    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    nix::unistd::dup2_stdin(File::open("/dev/null")?)?;
    nix::unistd::dup2_stdout(io::stderr())?;
    Ok((input.into(), output.into()))
}

#[cfg(windows)]
fn take_standard_streams() -> io::Result<(File, File)> {
    use std::os::windows::io::AsHandle;

    let input = io::stdin().as_handle().try_clone_to_owned()?;
    let output = io::stdout().as_handle().try_clone_to_owned()?;
    Ok((input.into(), output.into()))
}

/// A read on tokio's own threads cannot be interrupted, and would keep the process alive after a signal.
fn read_in_thread(mut input: File) -> impl AsyncRead + Send + Unpin + 'static {
    let (reader, writer) = tokio::io::duplex(BUFFER_BYTES);
    let mut writer = SyncIoBridge::new(writer);
    std::thread::spawn(move || io::copy(&mut input, &mut writer));
    reader
}

/// The client is not told why a run has failed, so the cause goes to standard error, which clients keep as a log.
struct FailureLog;

impl FlockComponent for FailureLog {
    async fn run_finished(&self, _: &Flock, run: &RunRecord) {
        if let Some(failure) = run.failure() {
            tell(format_args!("cascade {}: {failure}", failure.correlation_id()));
        }
    }
}

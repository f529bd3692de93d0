//! The rows that are measured on SQLite, with every commit synced.

use std::io::Write;
use std::time::Instant;

use flock::stores::Sqlite;

use crate::diamonds::{self, Variant};
use crate::sections::{python_sample, rate, ratio};
use crate::workload::Jobs;
use crate::{Result, row};

const ONE_BY_ONE: u64 = 5_000;
const MANY: u64 = 20_000;
const TURNS: usize = 5;
const ON_PYTHON: u64 = 300;
/// Each diamond has four artifacts.
const STORED: u64 = 250_000;

pub(crate) fn sqlite() -> Result<()> {
    let (folder, runtime) = (tempfile::tempdir()?, tokio::runtime::Runtime::new()?);
    let seconds = |file: &str, variant, count| {
        runtime.block_on(async {
            let builder = diamonds::builder(Jobs::instant(count)).store(Sqlite::open(folder.path().join(file)).await?);
            let start = Instant::now();
            let flock = builder.build().await?;
            let to_start = start.elapsed().as_secs_f64();
            Result::Ok((diamonds::measure(&flock, variant, Jobs::instant(count)).await?.as_secs_f64(), to_start))
        })
    };
    let python = python_sample(
        "flock",
        "on_flock.py",
        &[&ON_PYTHON.to_string(), &folder.path().join("python.db").to_string_lossy()],
    )?;
    let python = python.map(|sample| sample.seconds);
    row(
        "300 diamonds on Python Flock and SQLite",
        &python.map_or("not installed".into(), |it| rate(ON_PYTHON, it)),
        "",
    );
    let against_python = |count, seconds: f64| {
        python.map(|it| ratio(count as f64 / seconds * it / ON_PYTHON as f64)).unwrap_or_default()
    };

    let (single, empty_start) = seconds("single.db", Variant::OneByOne, ONE_BY_ONE)?;
    row("5,000 diamonds on SQLite, `publish`", &rate(ONE_BY_ONE, single), &against_python(ONE_BY_ONE, single));
    let (mut many, mut from_tasks) = (Vec::new(), Vec::new());
    for turn in 0..TURNS {
        many.push(seconds(&format!("many-{turn}.db"), Variant::Many, MANY)?.0);
        from_tasks.push(seconds(&format!("tasks-{turn}.db"), Variant::FromTasks, MANY)?.0);
    }
    let [many, from_tasks] = [many, from_tasks].map(|mut taken| {
        taken.sort_by(f64::total_cmp);
        taken[TURNS / 2]
    });
    row("20,000 diamonds on SQLite, `publish_many`", &rate(MANY, many), &against_python(MANY, many));
    let against_many = format!("{} `publish_many`", ratio(many / from_tasks));
    row("20,000 diamonds on SQLite, `publish` from 100 tasks", &rate(MANY, from_tasks), &against_many);

    seconds("many.db", Variant::Many, STORED)?;
    let (later, full_start) = seconds("many.db", Variant::Many, MANY)?;
    row(
        "20,000 by `publish_many`, with 1,000,000 artifacts stored",
        &rate(MANY, later),
        &format!("{} the time", ratio(later / many)),
    );
    row(
        "`build()` on that file, and on an empty one",
        &format!("{:.1} ms and {:.1} ms", full_start * 1e3, empty_start * 1e3),
        "",
    );

    let (mut probe, start) = (std::fs::File::create(folder.path().join("probe"))?, Instant::now());
    (0..500).try_for_each(|_| probe.write_all(&[0; 4096]).and_then(|()| probe.sync_data()))?;
    row("Synced writes of 4 KB on that disk", &rate(500, start.elapsed().as_secs_f64()), "");
    Ok(())
}

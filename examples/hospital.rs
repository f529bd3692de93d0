//! Private records: visibility decides which agents an artifact reaches, whatever they ask to consume.

use flock::Console;
use flock::prelude::*;

#[flock_type]
struct Record {
    patient: String,
    temperature: f32,
}

#[flock_type]
struct Diagnosis {
    patient: String,
    fever: bool,
}

#[flock_type]
struct Prescription {
    text: String,
}

#[flock_type]
struct StudyEntry {
    temperature: f32,
}

#[agent(consumes(Record), publishes(Diagnosis), visibility = Labelled("clinical"))]
async fn physician(record: Record) -> Diagnosis {
    Diagnosis { patient: record.patient, fever: record.temperature >= 38.0 }
}

/// A prescription is as confidential as the diagnosis behind it.
#[agent(consumes(Diagnosis, where = |it| it.fever), publishes(Prescription), labels("clinical"))]
async fn pharmacist(diagnosis: &Diagnosis) -> Prescription {
    Prescription { text: format!("paracetamol for {}", diagnosis.patient) }
}

/// Asks for every record, and gets only those that are shared with it.
#[agent(consumes(Record), publishes(StudyEntry))]
async fn researcher(record: &Record) -> StudyEntry {
    StudyEntry { temperature: record.temperature }
}

#[workflow(inputs(Record), agents(physician, pharmacist, researcher), outputs(Prescription, StudyEntry))]
struct Hospital;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let flock = Hospital::builder().component(Console::new()).build().await?;
    let confidential = flock
        .publish(Record { patient: "bed 1".into(), temperature: 39.5 })
        .visibility(Visibility::private(["physician"]))
        .await?;
    flock
        .publish(Record { patient: "bed 2".into(), temperature: 36.5 })
        .visibility(Visibility::private(["physician", "researcher"]))
        .await?;
    flock.run_until_idle().await?;

    // The holder of the `Flock` sees everything.
    let prescription = flock.get_by_type::<Prescription>().await?.remove(0);
    println!("{} ({})", prescription.text, prescription.visibility());
    assert_eq!(prescription.text, "paracetamol for bed 1");
    assert_eq!(prescription.visibility(), &Visibility::labelled(["clinical"]));

    let study: Vec<_> = flock.get_by_type::<StudyEntry>().await?.iter().map(|entry| entry.temperature).collect();
    let explanation = flock.explain("researcher", confidential.id()).await?;
    println!("the study has {study:?}\n{explanation}");
    assert_eq!(study, [36.5]);
    assert!(!explanation.fired());
    Ok(())
}

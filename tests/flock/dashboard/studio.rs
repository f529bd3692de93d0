//! The program that the dashboard's tests start, kill and freeze: `studio <database> <address> <model's URL>`.
//!
//! It has no authentication, so it prints a new operator's token at each start. `STUDIO_TOKENS` gives it fixed ones.

use std::sync::atomic::{AtomicBool, Ordering};

use flock::prelude::*;
use flock::server::{Identity, Server};
use flock::stores::Sqlite;
use flock::{BoxError, Decision, Document, Image, Price};

#[flock_type]
struct Topic(String);

#[flock_type]
struct Figure {
    quarter: String,
    revenue: u64,
}

#[flock_type]
struct Essay {
    title: String,
    body: String,
    figures: Vec<Figure>,
}

#[flock_type]
struct Outline(String);

#[flock_type]
struct Length {
    words: usize,
}

#[agent(consumes(Topic), publishes(Outline))]
async fn planner(topic: &Topic) -> Outline {
    Outline(format!("On {}", topic.0))
}

/// Writes an essay.
#[agent(consumes(Outline), publishes(Essay))]
struct Author;

#[agent(consumes(Essay), publishes(Length))]
async fn counter(essay: &Essay) -> Length {
    Length { words: essay.body.split_whitespace().count() }
}

#[flock_type]
struct Photo {
    caption: String,
    picture: Image,
}

/// Where was it taken?
#[decision]
enum Scene {
    /// Sand and sea.
    Beach,
    /// Streets and houses.
    City,
}

#[agent(consumes(Photo), decides(Scene, threshold = 0.7))]
async fn sorter(photo: &Photo) -> Decision<Scene> {
    let beach = if photo.caption.contains("fog") { 0.55 } else { 0.04 };
    Decision::new([(Scene::Beach, if photo.caption.contains("sand") { 0.93 } else { beach })])
}

#[flock_type]
struct Postcard(String);

#[agent(consumes(Photo, when(Scene::Beach)), publishes(Postcard))]
async fn printer(photo: &Photo) -> Postcard {
    Postcard(photo.caption.clone())
}

#[flock_type]
struct Dossier {
    note: String,
    scan: Document,
    extra: serde_json::Value,
}

#[agent(consumes(Dossier))]
async fn archivist(_: &Dossier) {}

#[flock_type]
struct Claim(Vec<u32>);

#[flock_type]
struct Proposal {
    cents: u32,
}

#[flock_type]
struct Signoff {
    #[flock(length(min = 2))]
    remark: String,
}

#[flock_type]
struct Refund(String);

#[agent(consumes(Claim), publishes(Proposal, fan_out = 1..))]
async fn support(claim: Claim) -> Vec<Proposal> {
    claim.0.into_iter().map(|cents| Proposal { cents }).collect()
}

#[agent(consumes(Proposal, Signoff), publishes(Refund))]
async fn cashier(proposal: &Proposal, signoff: &Signoff) -> Refund {
    Refund(format!("{} {}", proposal.cents, signoff.remark))
}

#[flock_type]
struct Brief(String);

#[flock_type]
struct Slogan(String);

#[flock_type]
struct Verdict {
    comment: String,
}

#[flock_type]
struct Poster(String);

#[agent(consumes(Brief), publishes(Poster), asks(Slogan -> Verdict))]
async fn copywriter(brief: &Brief, ctx: Ctx) -> flock::Result<Poster> {
    let verdict = ctx.ask(Slogan(format!("Buy {}", brief.0))).await?;
    Ok(Poster(format!("{}: {}", brief.0, verdict.comment)))
}

#[flock_type]
struct Complaint(u32);

#[flock_type]
struct Letter(String);

/// Pays money back.
#[flock_tool(approval, approval_within = "1h", approval_by = "finance")]
async fn pay_back(cents: u32) -> String {
    format!("paid {cents}")
}

#[agent(consumes(Complaint), publishes(Letter), tools(pay_back), engine = calls_its_tool)]
struct Clerk;

async fn calls_its_tool(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let arguments = serde_json::json!({ "cents": request.input::<Complaint>()?.0 });
    let result = request.tools().await?[0].call(request.ctx(), arguments).await;
    Ok(EngineReply::new().with(Letter(result.map_or_else(|error| error.to_string(), |it| it.to_string()))))
}

#[flock_type]
struct Job(String);

#[agent(consumes(Job))]
async fn worker(job: &Job, is_mended: State<AtomicBool>) -> Result<(), String> {
    match &*job.0 {
        "endless" => std::future::pending().await,
        "flaky" if is_mended.swap(true, Ordering::Relaxed) => Ok(()),
        "flaky" | "broken" => Err(format!("the {} job has failed", job.0)),
        _ => Ok(()),
    }
}

#[flock_type]
struct Parcel(u32);

#[flock_type]
struct Weight(u32);

#[flock_type]
struct Postage(u32);

#[agent(consumes(Parcel), publishes(Weight))]
async fn scales(parcel: &Parcel) -> Weight {
    Weight(parcel.0 + 50)
}

#[agent(consumes(Weight), publishes(Postage))]
async fn tariff(weight: &Weight) -> Postage {
    Postage(weight.0 * 2)
}

#[workflow(inputs(Parcel), agents(scales, tariff), outputs(Postage))]
struct Franking;

#[agent(consumes(Parcel), publishes(Postage), workflow = Franking)]
struct Mailroom;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [database, address, model_url] = &arguments[..] else { return Err("it takes three arguments".into()) };
    let writing = Flock::builder().agent(planner).agent(Author).agent(counter).agent(sorter).agent(printer);
    let deciding = writing.agent(support).agent(cashier).agent(copywriter).agent(Clerk);
    let flock = deciding
        .agent(archivist)
        .agent(worker)
        .agent(Mailroom)
        .state(AtomicBool::new(false))
        .engine(Llm::new("openai/gpt-4.1").base_url(model_url).api_key("sk-test").stream(true))
        .price("openai/gpt-4.1", Price::per_million_tokens(2.0, 8.0))
        .store(Sqlite::open(database).await?);
    let mut server = Server::new(flock.build().await?).bind(address);
    if std::env::var_os("STUDIO_TOKENS").is_some() {
        server = server.token("books", Identity::new("books").with_labels(["finance"]));
        server = server.token("guest", Identity::new("guest"));
    }
    Ok(server.run().await?)
}

use flock::prelude::*;
use flock::store::{MemoryBackend, Query};
use flock::testing::Invented;
use flock::{BoxError, Definition, Error, Registry};
use serde_json::{Value, json};

#[flock_type]
struct Place {
    #[flock(length(min = 2))]
    city: String,
    within: Option<Box<Place>>,
    kind: Option<Kind>,
}

#[flock_type]
enum Kind {
    Town,
    Port,
}

#[flock_type]
struct Ticket {
    price: u32,
}

#[agent(consumes(Ticket), publishes(Place))]
async fn printer(ticket: &Ticket) -> Place {
    Place { city: format!("{} Street", ticket.price), within: None, kind: None }
}

/// Looks a fare up.
#[flock_tool]
async fn fare(stops: u32) -> u32 {
    stops * 2
}

struct Doubler;

impl flock::AgentComponent for Doubler {
    async fn post_evaluate(&self, _: &Ctx, outputs: &mut flock::Payloads) -> Result<(), BoxError> {
        outputs.of::<Ticket>().for_each(|ticket| ticket.price *= 2);
        Ok(())
    }
}

async fn clerk(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let stops = &request.artifacts()[0].to_json()?["stops"];
    let price = request.tools().await?[0].call(request.ctx(), json!({ "stops": stops })).await?;
    Ok(EngineReply::new().with_json(&request.contract().outputs()[0], &json!({ "price": price }))?)
}

fn registry() -> Registry {
    Registry::new().agent(printer).tool(fare).engine("clerk", clerk).agent_component("doubler", Doubler)
}

const TRIPS: &str = r#"
name = "Trips"
inputs = ["Trip", "Payment"]
outputs = ["Place", "Leg"]

[types]
Payment = "trip: int"
Leg = "note"

[types.Trip]
fields = "id: int, stops: int, to: Place | Where to, via: Optional[list[Place]], class: Literal['first', 'second']"
rules.stops = { min = 1, max = 9 }

[agents.seller]
consumes = { types = ["Trip", "Payment"], join.by = { Trip = "id", Payment = "trip" }, where.Trip.class = "first" }
publishes = { type = "Ticket", visibility.private = "booth" }
engine = "clerk"
tools = ["fare"]
components = ["doubler"]

[agents.booth]
registered = "printer"

[agents.planner]
consumes = { types = "Trip", where = { stops.min = 4, to.city.not = ["Oslo"] } }
publishes = { type = "Leg", fan_out = 2, tags = "draft" }
"#;

fn trip(id: u32, stops: u32, class: &str) -> Value {
    json!({ "id": id, "stops": stops, "to": { "city": "Bergen" }, "class": class, "extra": true })
}

async fn payloads(flock: &Flock, name: &str) -> Vec<Value> {
    flock.query(Query::new().type_name(name)).await.unwrap().iter().map(|it| it.to_json().unwrap()).collect()
}

#[tokio::test]
async fn declared_and_registered_agents_share_a_board_that_is_written_out_and_resumed() {
    let store = MemoryBackend::new();
    let build = |definition: Definition| {
        definition.builder(&registry()).unwrap().engine(Invented::new(1)).store(store.clone()).build()
    };
    let first = build(Definition::from_toml(TRIPS).unwrap()).await.unwrap();
    first.publish_json("Trip", trip(1, 3, "first")).await.unwrap();
    first.publish_json("Trip", trip(2, 5, "second")).await.unwrap();
    assert_eq!(first.shutdown().await.unwrap().waiting()[0].to_string(), "seller holds Trip and lacks Payment");

    let second = build(Definition::from_toml(&first.definition().to_toml().unwrap()).unwrap()).await.unwrap();
    second.publish_json("Payment", json!({ "trip": 1 })).await.unwrap();
    second.run_until_idle().await.unwrap();
    assert_eq!(second.get_by_type::<Place>().await.unwrap()[0].city, "12 Street");
    assert_eq!(*second.get_by_type::<Ticket>().await.unwrap()[0].visibility(), Visibility::private(["booth"]));
    assert_eq!(payloads(&second, "Leg").await.len(), 2);
    assert_eq!(
        payloads(&second, "Trip").await[0].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["id", "stops", "to", "via", "class"]
    );
}

#[tokio::test]
async fn a_declared_type_is_validated_like_a_struct() {
    let flock = Definition::from_toml(TRIPS)
        .unwrap()
        .builder(&registry())
        .unwrap()
        .engine(Invented::new(1))
        .build()
        .await
        .unwrap();
    for (field, value, cause) in [
        ("stops", json!(10), "`stops`: must be between 1 and 9"),
        ("id", json!("1"), "`id`: must be a whole number"),
        ("class", json!("third"), "`class`: must be one of"),
        ("via", json!([{ "city": "Ås" }, { "city": "Å" }]), "`via[1].city`: must have at least 2"),
        ("to", json!({}), "`to`: missing field `city`"),
    ] {
        let mut json = trip(1, 1, "first");
        json[field] = value;
        let error = flock.publish_json("Trip", json).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(flock.publish_json("Leg", json!({})).await.unwrap_err().to_string().contains("takes Trip, Payment"));
}

#[tokio::test]
async fn a_closure_gives_each_run_its_signature() {
    let fields = |ctx: &Ctx| ctx.inputs()[0].downcast::<Place>().unwrap().city.clone();
    let registry = registry().signature_for_each_run("Facts", fields);
    let definition = Definition::new("Atlas").agent("scout", json!({ "consumes": "Place", "publishes": "Facts" }));
    let flock = definition.builder(&registry).unwrap().engine(Invented::new(1)).build().await.unwrap();
    for city in ["size: int, near: list[Place]", "motto", "size: integer"] {
        flock.publish(Place { city: city.into(), within: None, kind: None }).await.unwrap();
    }
    let failed = flock.run_until_idle().await.unwrap_err().to_string();
    assert!(
        failed.contains("the signature of `Facts`: column 7: there is no type `integer`: did you mean `int`?"),
        "{failed}"
    );
    let facts = payloads(&flock, "Facts").await;
    assert!(facts[0]["size"].is_i64() && facts[0]["near"].is_array() && facts[1]["motto"].is_string(), "{facts:?}");
}

#[tokio::test]
async fn a_workflow_in_rust_is_written_out_by_its_names() {
    #[workflow(inputs(Ticket), agents(printer), outputs(Place))]
    struct Booth;
    let toml = Booth::builder().agent(printer.named("spare")).build().await.unwrap().definition().to_toml().unwrap();
    let flock = Definition::from_toml(&toml).unwrap().builder(&registry()).unwrap().build().await.unwrap();
    flock.publish(Ticket { price: 1 }).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(flock.get_by_type::<Place>().await.unwrap().len(), 2);
}

#[track_caller]
fn assert_problems(changes: &[(&str, &str)], expected: &[&str]) {
    let toml = changes.iter().fold(TRIPS.to_owned(), |toml, (old, new)| toml.replacen(old, new, 1));
    let Err(Error::Build(problems)) = Definition::from_toml(&toml).and_then(|it| it.builder(&registry())) else {
        panic!()
    };
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    assert!(problems.iter().zip(expected).all(|(problem, start)| problem.starts_with(start)), "{problems:#?}");
}

#[test]
fn every_problem_is_reported_with_its_line() {
    assert_problems(&[("\"Trips\"", "Trips"), ("[agents.booth]", "[agents.booth")], &["line 2: ", "line 21: "]);
    assert_problems(
        &[
            ("\"note\"", "\"note: lisst\""),
            ("max = 9", "max = 0"),
            ("\"first\" }", "\"frist\" }"),
            ("engine =", "Engine ="),
            ("\"fare\"", "\"fair\""),
            ("fan_out = 2", "fan_out = -2"),
        ],
        &[
            "line 8: types.Leg: column 7: there is no type `lisst`: did you mean `list`?",
            "line 12: types.Trip.rules.stops: the least is more than the most",
            "line 15: agents.seller.consumes.where.Trip.class: the field is never \"frist\"",
            "line 17: agents.seller.Engine: there is no key `Engine`: did you mean `engine`?",
            "line 18: agents.seller.tools: there is no registered tool `fair`",
            "line 26: agents.planner.publishes.fan_out: expected a whole number from 1",
        ],
    );
    assert_problems(
        &[("\"trip: int\"", "\"trip\"")],
        &["line 15: agents.seller.consumes.join.by: the keys would never be equal"],
    );
    assert_problems(&[("\"note\"", "\"next: Leg\"")], &["line 8: types.Leg: column 7: `Leg` would hold itself"]);
    assert_problems(
        &[(", \"Payment\"]", "]"), ("\"Leg\"]", "\"Leg\", \"Payment\"]"), ("engine =", "timeout = 5\nengine =")],
        &[
            "line 4: outputs: ",
            "line 14: agents.seller: agent `seller` consumes `Payment`",
            "line 17: agents.seller.timeout: expected a duration",
        ],
    );
}

#[test]
fn no_damage_to_a_file_causes_a_panic() {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(9), 0);
    let words: Vec<_> = TRIPS.split_inclusive([' ', '\n', '.']).collect();
    let noise =
        ["[] ", "{} ", "0 ", "\"\" ", "true ", "1e999 ", "\"Trip\" ", "[[]] ", "\"\\u0000\" ", "all = \"Leg\", ", ""];
    for _ in 0..1500 {
        let (mut words, at) = (words.clone(), random.usize(..words.len()));
        words[at] = if random.bool() { noise[random.usize(..noise.len())] } else { words[random.usize(..words.len())] };
        refused += usize::from(Definition::from_toml(&words.concat()).and_then(|it| it.builder(&registry())).is_err());
    }
    assert!((1000..1500).contains(&refused), "{refused}");
}

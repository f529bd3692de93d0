//! A flock that takes a value of every kind that a type can hold.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;
use std::num::{NonZeroI8, NonZeroU32};
use std::time::{Duration, SystemTime};

use flock_core::{Document, Flock, FlockBuilder, Image, agent, flock_type};
use rust_decimal::Decimal;
use serde_json::Value;

fn even(number: &u32) -> Result<(), &'static str> {
    if number.is_multiple_of(2) { Ok(()) } else { Err("must be even") }
}

#[flock_type]
struct Code(#[flock(pattern = "^[A-Z]{3}$")] String);

#[flock_type]
struct Nothing;

#[flock_type]
struct Point {
    #[flock(validate = even)]
    x: u32,
    y: u8,
}

#[flock_type]
struct Scalars {
    /// What it is <b>called</b>.
    #[flock(length(min = 10, max = 40))]
    text: String,
    letter: char,
    agreed: bool,
    small: NonZeroI8,
    low: i64,
    high: u64,
    wide: i128,
    #[flock(range(min = 2.5, max = 3))]
    ratio: f32,
    #[flock(opaque)]
    price: Decimal,
    #[schemars(schema_with = "decimal")]
    tax: Decimal,
    link: url::Url,
    id: uuid::Uuid,
    host: IpAddr,
    code: Code,
    nothing: Nothing,
    anything: Value,
    #[serde(rename = "__proto__")]
    proto: Point,
    #[serde(rename = "a.b")]
    dotted: Code,
}

/// The schema that a decimal has in a program which turns on that feature of schemars.
fn decimal(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "type": ["string", "number"], "pattern": r"^-?\d+(\.\d+)?([eE]\d+)?$" })
}

#[flock_type]
struct Files {
    photo: Image,
    contract: Option<Document>,
    more: Vec<Image>,
}

#[flock_type]
struct Contract(Document);

#[flock_type]
struct Times {
    day: chrono::NaiveDate,
    clock: chrono::NaiveTime,
    wall: chrono::NaiveDateTime,
    utc: chrono::DateTime<chrono::Utc>,
    fixed: chrono::DateTime<chrono::FixedOffset>,
    delta: chrono::TimeDelta,
    civil: jiff02::civil::DateTime,
    stamp: jiff02::Timestamp,
    zoned: jiff02::Zoned,
    signed: jiff02::SignedDuration,
    span: jiff02::Span,
    pause: Duration,
    system: SystemTime,
    until: Option<jiff02::civil::Date>,
}

#[flock_type]
enum External {
    /// Stays where it is.
    Still,
    Named(Code),
    Pair(u8, #[flock(validate = even)] u32),
    /// Goes to a point.
    Moved {
        to: Point,
    },
    Gone,
}

#[flock_type]
#[serde(tag = "kind")]
enum Internal {
    Still,
    At(Point),
    Counted(BTreeMap<String, u8>),
    Named { code: Code },
}

#[flock_type]
#[serde(tag = "t", content = "c")]
enum Adjacent {
    Still,
    Named(Code),
    Pair(u8, Code),
    Moved { to: Point },
}

#[flock_type]
#[serde(untagged)]
enum Untagged {
    Still,
    Whole(i64),
    Real(f64),
    Pair(u8, Code),
    /// Between two numbers.
    Between {
        from: u8,
        #[flock(validate = even)]
        to: u32,
    },
}

#[flock_type]
struct Enums {
    external: Vec<External>,
    internal: Vec<Internal>,
    adjacent: Vec<Adjacent>,
    untagged: Vec<Untagged>,
}

#[flock_type]
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Size {
    Small,
    Large,
}

/// With doc comments, the schema of a map does not list its keys.
#[flock_type]
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Grade {
    /// It passes.
    Good,
    Poor,
}

#[flock_type]
struct Collections {
    #[flock(length(min = 1))]
    names: HashMap<String, Code>,
    numbered: BTreeMap<i8, Point>,
    sized: BTreeMap<Size, u8>,
    graded: BTreeMap<Grade, u8>,
    #[flock(length(min = 2), pattern = "^[a-z]+$")]
    tags: BTreeSet<String>,
    pair: (String, Option<u8>),
    fixed: [NonZeroU32; 2],
    grid: Vec<Vec<Code>>,
}

#[flock_type]
struct Flat {
    name: String,
    #[serde(flatten)]
    point: Point,
    #[serde(flatten)]
    internal: Internal,
    #[serde(flatten)]
    external: External,
    #[serde(flatten)]
    adjacent: Option<Adjacent>,
}

#[flock_type]
struct Open {
    name: Option<String>,
    #[serde(flatten)]
    rest: BTreeMap<String, Code>,
}

#[flock_type]
struct Optional {
    text: Option<String>,
    flag: Option<bool>,
    size: Option<Size>,
    step: Option<External>,
    point: Option<Point>,
    list: Option<Vec<Option<u8>>>,
    map: Option<BTreeMap<String, bool>>,
    pause: Option<Duration>,
    anything: Option<Value>,
    #[serde(default = "greeting")]
    greeting: String,
    #[serde(default = "three")]
    limit: Option<u8>,
}

fn greeting() -> String {
    "hello".to_owned()
}

fn three() -> Option<u8> {
    Some(3)
}

#[flock_type]
enum Tree {
    Fork(Box<Tree>, Box<Tree>),
    Many { branches: Vec<Tree> },
    Leaf(Code),
}

macro_rules! consumers {
    ($($agent:ident($input:ident))*) => {
        $(
            #[agent(consumes($input))]
            async fn $agent(_: &$input) {}
        )*

        /// It has an agent for each type.
        pub(crate) fn kinds() -> FlockBuilder {
            Flock::builder()$(.agent($agent))*
        }
    };
}

consumers! {
    scalars(Scalars) files(Files) contract(Contract) times(Times) enums(Enums) collections(Collections) flat(Flat)
    open(Open) optional(Optional) tree(Tree) nothing(Nothing) size(Size)
}

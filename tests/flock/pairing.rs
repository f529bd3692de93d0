//! Nothing is mixed up: what pairs follows from what each artifact was made from.

mod graph;
mod homes;
mod oracle;
mod properties;
mod replies;
mod reruns;
pub(crate) mod scenarios;
mod stored;
mod wiring;
mod world;

pub(crate) use self::homes::Home;
pub(crate) use self::properties::check_elsewhere;
pub(crate) use self::scenarios::for_each_scenario;

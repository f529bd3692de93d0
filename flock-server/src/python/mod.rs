//! The forms that the API keeps for clients of Python Flock, the product that came before this one.
//!
//! | Module | Covers |
//! |---|---|
//! | `boolean` | `True`, `1`, `yes` and `on` in a query string |
//! | `constants` | Fields that always have one value, and the name of the idempotency header |
//! | `errors` | FastAPI's body of a 422, and two error texts |
//! | `metrics` | The two `blackboard_*` counters |
//! | `partition` | The partition key, which is stored as a tag |
//! | `status` | The words for the state of a cascade |
//! | `summary` | The `window_span_label` of a summary |
//! | `time` | Times and durations as Python and pydantic write them |
//! | `type_names` | `Order` finds `shop.Order`, and `__main__.Order` finds `Order` |
//! | `visibility` | Visibility as an object with a `kind`, and an embargo as a `ttl` |
//! | `webhook` | The body of a webhook and the header of its signature |
//!
//! Paths and field names are declared with their routes, and in `wire`. Some fields repeat a richer one for these
//! clients: an artifact's `visibility_kind`, an agent's `outputs` and a subscription's `types`.

pub(crate) mod boolean;
pub(crate) mod constants;
pub(crate) mod errors;
pub(crate) mod metrics;
pub(crate) mod partition;
pub(crate) mod status;
pub(crate) mod summary;
pub(crate) mod time;
pub(crate) mod type_names;
pub(crate) mod visibility;
pub(crate) mod webhook;

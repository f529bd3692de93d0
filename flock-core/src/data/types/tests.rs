//! Tests the field types of other crates that a feature enables. The tests are here, where those crates are
//! dependencies.
#![cfg(any(feature = "chrono", feature = "jiff", feature = "url", feature = "uuid"))]
#![allow(clippy::unwrap_used)]

use serde_json::json;

use crate::{FlockType, flock_type};

/// Reads `$text` into a field, validates it, writes it back, and finds its `$format` in the schema.
macro_rules! round_trip {
    ($type:ty, $text:literal, $format:literal) => {{
        #[flock_type]
        struct T {
            f: $type,
        }
        let methods = &T::INFO.methods;
        let json = json!({"f": $text});
        let value = T::INFO.read_json(&json).unwrap();
        (methods.validate)(&*value).unwrap();
        assert_eq!(methods.write_json(&*value).unwrap(), json);
        assert_eq!((T::INFO.schema)()["properties"]["f"]["format"], $format);
        assert_eq!(T::INFO.read_json(&json!({"f": "nonsense"})).unwrap_err().path(), "f");
    }};
}

#[test]
#[cfg(feature = "chrono")]
fn chrono() {
    round_trip!(chrono::DateTime<chrono::Utc>, "2031-02-03T04:05:06Z", "date-time");
    round_trip!(chrono::NaiveDate, "2031-02-03", "date");
}

#[test]
#[cfg(feature = "jiff")]
fn jiff() {
    round_trip!(jiff::Timestamp, "2031-02-03T04:05:06Z", "date-time");
    round_trip!(jiff::civil::Date, "2031-02-03", "date");
}

#[test]
#[cfg(feature = "url")]
fn url() {
    round_trip!(url::Url, "https://example.org/a?b=c", "uri");
}

#[test]
#[cfg(feature = "uuid")]
fn uuid() {
    round_trip!(uuid::Uuid, "0191d7a2-7c1e-4b7a-9d55-3f2a8c41e6b0", "uuid");
}

//! What becomes of the JSON of a type that a signature declares.

use flock::serde_json::{Value, json};
use flock::testing::Invented;
use flock::{Definition, Registry};

async fn publish(json: Value) -> Result<String, String> {
    let definition = Definition::new("Lab")
        .signature("Probe", "name: str, ok: Optional[bool]")
        .signature("Sample", "counts: dict[str, list[int]], probes: list[Probe], weight: float")
        .agent("reader", json!({ "consumes": "Sample", "publishes": "Probe" }));
    let flock = definition.builder(&Registry::new()).unwrap().engine(Invented::new(1)).build().await.unwrap();
    let artifact = flock.publish_json("Sample", json).await.map_err(|error| error.to_string())?;
    Ok(artifact.to_json().unwrap().to_string())
}

#[tokio::test]
async fn it_gets_exactly_the_declared_fields_in_their_order() {
    let probes = json!([{ "other": [1], "name": "\"é\n" }, { "ok": true, "name": "" }]);
    let given = json!({ "weight": 1e30, "probes": probes, "counts": { "z\"": [-1, 2], "a": [] }, "other": {} });
    let kept = r#"{"counts":{"z\"":[-1,2],"a":[]},"probes":[{"name":"\"é\n","ok":null},{"name":"","ok":true}],"#;
    assert_eq!(publish(given).await, Ok(format!(r#"{kept}"weight":{}}}"#, json!(1e30))));
}

#[tokio::test]
async fn a_mismatch_names_its_place_and_both_types() {
    for (field, value, error) in [
        ("counts", json!({ "a": [1, 1.5] }), "`counts.a[1]`: must be a whole number of 64 bits, and is another number"),
        ("counts", json!([]), "`counts`: must be an object, and is a list"),
        ("probes", json!({}), "`probes`: must be a list, and is an object"),
        ("probes", json!([null]), "`probes[0]`: must be an object, and is null"),
        ("probes", json!([{ "name": -1 }]), "`probes[0].name`: must be a string, and is a whole number"),
        ("probes", json!([{ "name": "", "ok": "no" }]), "`probes[0].ok`: must be true or false, and is a string"),
        ("weight", json!(false), "`weight`: must be a number, and is true or false"),
    ] {
        let mut sample = json!({ "counts": {}, "probes": [], "weight": 1 });
        sample[field] = value;
        assert_eq!(publish(sample).await, Err(format!("invalid Sample: {error}")));
    }
}

//! How `run` reads JSON and tables.

use serde_json::{Value, json};

use crate::TICKET;
use crate::project::{Project, Ran};

#[test]
fn a_bad_record_is_named_and_the_rest_go_on() {
    let input = [
        b"\xef\xbb\xbf\r\n",
        TICKET.as_bytes(),
        b"{\"text\": \n{\"text\": 5}\r\n\n{\"text\": \"\xe9\"}\n",
        TICKET.trim().as_bytes(),
    ];
    let ran = Project::new().flock("run --model invented", input.concat());
    ran.says(1, &["line 3: it is not JSON", "line 4: invalid Ticket: `text`", "line 6: ", "not UTF-8", "refused 3"]);
    assert_eq!(ran.lines(), [2, 7]);
}

#[test]
fn json_comes_as_a_value_a_list_or_several_values() {
    let project = Project::new();
    let utf16 = Vec::from_iter(format!("\u{feff}{TICKET}").encode_utf16().flat_map(u16::to_le_bytes));
    for (input, code, lines) in [
        (&b"{\n \"text\": \"a\"\n}\n{\n \"text\": \"b\"\n}"[..], 0, &[1, 4][..]),
        (b"{ \n \"text\": \"a\"\n}", 0, &[1]),
        (b"{\"text\":\n \"a\"}", 0, &[1]),
        (b"{\"text\":\n{\"text\": \"a\"}", 1, &[2]),
        (b"oops\n{\"text\": \"a\"}", 1, &[2]),
        (b"[{\"text\": \"a\"}, {\"text\": \"a\"}]", 0, &[1, 1]),
        (b"\n[\n {\n  \"text\": \"a\"\n },\n 7,\n {\"text\": \"b\"}\n]\n", 1, &[3, 7]),
        (b"[{\"text\": \"a\"},\n oops]", 1, &[1]),
        (&utf16, 0, &[1]),
        (b"", 0, &[]),
    ] {
        let ran = project.flock("run --model invented", input);
        assert_eq!((ran.code, &ran.lines()[..]), (code, lines), "{ran:#?}");
    }
}

/// Runs a flock whose input has these fields on a file, and gives the records as they were published.
fn read(fields: &str, arguments: &str, content: impl AsRef<[u8]>) -> (Ran, Vec<Value>) {
    let types = format!("[types]\nPlace = 'city: str, zip: Optional[int]'\nReply = 'text'\nRow = '{fields}'");
    let project = Project::of(&format!("{types}\n[agents.clerk]\nconsumes = 'Row'\npublishes = 'Reply'"));
    project.write(arguments.split(' ').next().unwrap(), &content);
    (project.flock(&format!("run {arguments} --model invented --store s.db"), content), project.stored_records())
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_whole_number_may_have_a_fraction_of_zero_at_any_depth() {
    let fields = "count: int, sizes: dict[str, list[int]], place: Optional[Place], price: float";
    let record = r#"{"count": 3.0, "sizes": {"a": [1e2]}, "place": {"city": "3.0", "zip": 7.0}, "price": 2.5}"#;
    let (ran, records) = read(fields, "-", format!("{record}\n{}", record.replacen("3.0", "3.5", 1)));
    ran.says(1, &["line 2: invalid Row: `count`"]);
    assert_eq!(records, [json!({"count": 3, "sizes": {"a": [100]}, "place": {"city": "3.0", "zip": 7}, "price": 2.5})]);
}

#[test]
fn a_table_gives_the_same_records_however_it_was_saved() {
    let fields = "order_no: str, count: int, price: float, paid: bool, note: Optional[str]";
    let expected = [
        json!({"order_no": "007", "count": 3, "price": 1234.5, "paid": true, "note": "Zoë"}),
        json!({"order_no": "1e3", "count": -4, "price": 0.25, "paid": false, "note": null}),
    ];
    let plain = "order_no,count,price,paid,note\n007,3,1234.5,true,Zoë\n1e3,-4,0.25,false,\n";
    let german = "\u{feff}sep=;\r\nOrders, May;;;;\r\n;;;;\r\n Paid ;Order No.;COUNT;Price;Note\r\n\r\n\
                  TRUE;007;3,0;1.234,50;Zoë\r\n;;;;\r\nFALSE;1e3;−4;0,25";
    let joined = "id,order_no,count,price,paid,note\n1,007,3.0,\"1,234.5\",Yes,Zoë\n\
                  id,order_no,count,price,paid,note\n2,\"1e3\", -4 ,2.5E-1,0,\n";
    for (name, content, lines) in [
        ("a.csv", plain.as_bytes().to_vec(), [2, 3]),
        ("-", plain.into(), [2, 3]),
        ("a.csv", plain.replace('\n', "\r").into(), [2, 3]),
        ("a.csv", plain.replace(',', ", ").into(), [2, 3]),
        ("a.TSV", plain.replace(',', "\t").into(), [2, 3]),
        ("a.txt", utf16(&plain.replace(',', "\t").replace('\n', "\r\n")), [2, 3]),
        ("a.json --format csv", plain.into(), [2, 3]),
        ("a.csv", german.into(), [6, 8]),
        ("a.csv", joined.into(), [2, 4]),
    ] {
        let (ran, records) = read(fields, name, content);
        assert!(ran.code == 0 && ran.lines() == lines && records == expected, "{name}: {records:?} {ran:#?}");
    }
}

#[test]
fn a_cell_may_hold_lines_a_list_a_choice_or_part_of_an_object() {
    let fields = r#"text: str, tags: list[str], kind: Literal["new", "old"], place: Optional[Place]"#;
    let table =
        "text,tags,kind,place.city,Place.Zip,colour\n\" a,\n\"\"b\"\"\",\"[\"\"x\"\"]\",NEW,,150,red\n,,old,,,\n";
    let (ran, records) = read(fields, "a.csv", table);
    ran.says(0, &["left out: `colour`"]);
    assert_eq!(ran.lines(), [2, 4]);
    assert_eq!(
        records[0],
        json!({"text": " a,\n\"b\"", "tags": ["x"], "kind": "new", "place": {"city": "", "zip": 150}})
    );
    assert_eq!(records[1], json!({"text": "", "tags": [], "kind": "old", "place": null}));
}

#[test]
fn a_row_that_could_be_misread_is_refused_with_its_cause() {
    let rows: [(&[u8], _); 10] = [
        (b"1;1.234;a", "`price`: `1.234` may have thousands or decimals"),
        (b"1,000;1;a", "`count`: `1,000` may have thousands or decimals"),
        (b"1,5;1;a", "is not a whole number"),
        (b"1,23457E+11;1;a", "may have lost digits"),
        (b"1;12 %;a", "`12 %` is not a number"),
        (b";1;a", "`count`: the cell is empty"),
        (b"1;1", "`text`: the row ends before it"),
        (b"1;1;a;b", "it has 4 cells and the header has 3"),
        (b"1;1;caf\xe9", "not UTF-8"),
        (b"1;1;\"a\" b", "begins with a quote"),
    ];
    let table = [b"count;price;text\n", &rows.map(|(row, _)| row).join(&b'\n')[..], b"\n1;1;good\n1;1;\"open\n1;1;b"];
    let (ran, records) = read("count: int, price: float, text: str", "a.csv", table.concat());
    assert_eq!((ran.code, records.len(), ran.lines()), (1, 1, vec![12]));
    for (line, cause) in (2..).zip(rows.map(|(_, cause)| cause)).chain([(13, "begins with a quote")]) {
        assert!(ran.err.lines().any(|it| it.starts_with(&format!("line {line}: ")) && it.contains(cause)), "{ran:#?}");
    }
}

#[test]
fn the_decimal_mark_can_be_given() {
    for (mark, count, price) in [("comma", json!(2000), json!(1.234)), ("point", json!(2), json!(1234))] {
        let (_, records) =
            read("count: int, price: float", &format!("a.csv --decimal {mark}"), "count;price\n2.000;1,234");
        assert_eq!(records, [json!({"count": count, "price": price})]);
    }
}

#[test]
fn a_file_that_is_no_table_of_the_type_says_why() {
    for (arguments, content, cause) in [
        ("a.csv", &b"text,amount\na,1\n"[..], "the header on line 1 has `text`, `amount`, and lacks `count`"),
        ("a.csv", b"a,1\n", "no row at its top is a header that names the fields `text`, `count`"),
        ("-", b"hello\n", "it is not JSON, and no row"),
        ("a.csv", b"text,count,Count\n", "the columns `count` and `Count` both fill `count`"),
        ("a.xlsx", b"PK\x03\x04\0\0", "save it as CSV UTF-8"),
        ("a.csv --envelopes", b"text,count\n", "name it with `--type`"),
    ] {
        read("text: str, count: int", arguments, content).0.says(1, &[cause]);
    }
}

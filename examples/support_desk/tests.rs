use flock::Decision;

use super::*;
use crate::desk::Route;

/// Is sure of a ticket that names a team, and fails on `fail`.
async fn by_name(request: EngineRequest) -> Result<EngineReply, BoxError> {
    assert!(!request.contract().examples().is_empty());
    let likeliest = match request.input::<Ticket>()?.text.as_str() {
        "billing" | "refund order 12" | "invent" => (Route::Billing, 0.9),
        "tech" => (Route::Tech, 0.65),
        "shipping" => (Route::Shipping, 1.0),
        "account" => (Route::Account, 0.95),
        "fail" => return Err("no luck".into()),
        _ => (Route::Billing, 0.3),
    };
    Ok(EngineReply::new().with(Decision::<Route>::new([likeliest])))
}

/// Quotes a ticket's first word as a sentence in capitals, and makes up an order for `invent`.
async fn first_word(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let text = request.input::<Ticket>()?.text.clone();
    let order = (text == "invent" || text.contains("12")).then(|| "12".to_owned());
    let problem = text.split(' ').next().unwrap().to_uppercase() + ".";
    Ok(EngineReply::new().with(Facts { problem, request: None, order, amount: None }))
}

/// Without the lines that have facts.
async fn sorted(name: &str, bytes: &[u8]) -> (String, Result<(), String>) {
    let (out, outcome) = printed(name, bytes).await;
    (out.split_inclusive('\n').filter(|line| !line.starts_with("     ")).collect(), outcome)
}

async fn printed(name: &str, bytes: &[u8]) -> (String, Result<(), String>) {
    let (folder, mut out) = (tempfile::tempdir().unwrap(), Vec::new());
    std::fs::write(folder.path().join(name), bytes).unwrap();
    let outcome = sort(&[folder.path().join(name)], by_name, first_word, &mut out).await;
    (String::from_utf8(out).unwrap(), outcome.map_err(|error| error.to_string()))
}

#[tokio::test]
async fn each_ticket_goes_to_one_desk_and_an_unsure_one_to_the_supervisor() {
    let (out, outcome) = sorted("a.txt", b"billing\ntech\n\nshipping\naccount\nwho\x1b knows\n").await;
    outcome.unwrap();
    let expected = "billing\n  -> accounting: billing (0.90)\ntech\n  -> helpdesk: tech (0.65)\n\
                    shipping\n  -> warehouse: shipping (1.00)\naccount\n  -> helpdesk: account (0.95)\n\
                    who  knows\n  -> supervisor: unsure (billing 0.30, below 0.65)\n";
    assert_eq!(out, expected);
}

#[tokio::test]
async fn facts_are_shown_only_if_the_ticket_has_their_words() {
    let (out, outcome) = printed("a.txt", b"refund order 12\ninvent\nwho\x1b knows").await;
    outcome.unwrap();
    let lines: Vec<_> = out.lines().collect();
    assert_eq!(lines[2..4], ["     problem: \"refund\"", "     order: \"12\""]);
    assert_eq!(lines[4..6], ["invent", "  -> accounting: billing (0.90)"]);
    assert!(lines[6].starts_with("     no facts: ") && lines[6].contains("`order` is not in the ticket"), "{out}");
    assert_eq!(lines[9], "     problem: \"who \"");
}

#[tokio::test]
async fn a_ticket_that_fails_does_not_stop_the_next() {
    let (out, outcome) = sorted("a.txt", b"fail\ntech").await;
    assert!(out.contains("no luck") && out.ends_with("tech\n  -> helpdesk: tech (0.65)\n"), "{out}");
    assert_eq!(outcome.unwrap_err(), "1 of the tickets could not be sorted");
}

#[tokio::test]
async fn with_no_file_the_built_in_tickets_are_sorted() {
    let mut out = Vec::new();
    sort(&[], by_name, first_word, &mut out).await.unwrap();
    assert_eq!(String::from_utf8(out).unwrap().matches("-> supervisor").count(), 6);
}

#[tokio::test]
async fn a_table_is_read_however_it_was_saved() {
    for bytes in [
        &b"id,subject,body\n1,Late,\"a, b\"\n"[..],
        b"\xef\xbb\xbfTicket Subject,id,Description\r\nLate,1,\"a, b\"\r\n,,\r\n",
        b"Open tickets\r\rtitle,message\rLate,\"a, b\"\r",
    ] {
        assert_eq!(sorted("a.CSV", bytes).await.0.lines().step_by(2).collect::<Vec<_>>(), ["Late a, b"]);
    }
}

#[tokio::test]
async fn a_bad_file_is_refused_with_its_fault() {
    for (name, bytes, fault) in [
        ("a.txt", &b" \n"[..], "holds no tickets"),
        ("a.txt", b"caf\xe9", "not UTF-8"),
        ("a.txt", &vec![b'x'; inbox::MAX_BYTES + 1], "larger than"),
        ("a.csv", b"id,name\n1,x\n", "no column has one of the headings subject"),
        ("a.csv", b"id;text\n1;x\n", "the delimiter is not ','"),
        ("a.csv", b"id,text\n1,a, b\n", "line 2 has more cells"),
    ] {
        let error = sorted(name, bytes).await.1.unwrap_err();
        assert!(error.contains(name) && error.contains(fault), "{error}");
    }
}

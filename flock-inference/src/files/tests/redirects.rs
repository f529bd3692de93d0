//! Redirects, and where the token goes.

use super::*;
use crate::files::redirect::{is_same_origin, resolve_location};

fn redirect(location: &str, headers: &str) -> String {
    format!("307 Redirect\r\nlocation: {location}\r\n{headers}content-length: 0\r\n\r\n")
}

const LINKED: &str = "x-repo-commit: c0\r\nx-linked-etag: \"e0\"\r\n";

#[tokio::test]
async fn the_token_follows_redirects_within_the_hub() {
    let (renamed, resolved) = (redirect("{self}/new/name", ""), redirect("/api/resolve-cache/x?etag=e0", LINKED));
    let size = "200 OK\r\netag: \"other\"\r\ncontent-length: 5\r\n\r\n";
    let mock = MockHub::new(&[&renamed, &resolved, size, &renamed, &resolved, CONTENT]);
    assert_eq!(mock.content().await, "hello");
    let requests = mock.requests();
    assert!(requests[1].starts_with("HEAD /new/name ") && requests[5].starts_with("GET /api/resolve-cache/x?etag=e0 "));
    assert!(requests.iter().all(|request| request.contains("Bearer secret")), "{requests:?}");
    assert_eq!(mock.blobs(), ["e0"]);
}

#[tokio::test]
async fn a_large_file_comes_from_a_cdn_that_gets_the_range_but_never_the_token() {
    let cdn = MockHub::new(&[CUT_OFF, &redirect("/moved", ""), REST]);
    let to_cdn = redirect(&cdn.hub.endpoint, &format!("{LINKED}x-linked-size: 5\r\n"));
    let mock = MockHub::new(&[&to_cdn, &to_cdn, &to_cdn]);
    assert_eq!(mock.content().await, "hello");
    let requests = cdn.requests();
    assert!(requests[2].contains("range: bytes=2-"), "{requests:?}");
    assert!(requests.iter().all(|request| request.starts_with("GET") && !request.contains("secret")), "{requests:?}");
}

#[tokio::test]
async fn metadata_is_asked_of_another_server_without_the_token() {
    let other = MockHub::new(&[METADATA]);
    let mock = MockHub::new(&[&redirect(&other.hub.endpoint, ""), CONTENT]);
    assert_eq!(mock.content().await, "hello");
    assert!(!other.requests()[0].contains("secret"));
}

#[tokio::test]
async fn broken_redirects_are_errors() {
    let endless = redirect("/again", "");
    assert!(MockHub::new(&[endless.as_str(); 21]).error().await.contains("too many times"));
    assert!(MockHub::new(&["302 Found\r\n\r\n"]).error().await.contains("no valid address"));
    let mock = MockHub::new(&[&redirect("/gone", LINKED), "404 No\r\n\r\n"]);
    mock.write("refs/main", "c0");
    assert!(mock.error().await.contains("404") && !mock.path(".no_exist").exists());
}

#[test]
fn another_scheme_host_or_port_is_another_origin() {
    let base = "https://hub.test/a/b".parse().unwrap();
    for (location, expected, same_origin) in [
        ("/c?to=https://cdn.test", "https://hub.test/c?to=https://cdn.test", true),
        ("c", "https://hub.test/a/c", true),
        ("?c", "https://hub.test/a/b?c", true),
        ("https://HUB.test:443/c", "https://HUB.test:443/c", true),
        ("//cdn.hub.test/c", "https://cdn.hub.test/c", false),
        ("https://hub.test@cdn.test/c", "https://hub.test@cdn.test/c", false),
        ("https://hub.test:8443/c", "https://hub.test:8443/c", false),
        ("http://hub.test:443/c", "http://hub.test:443/c", false),
    ] {
        let target = resolve_location(&base, location).unwrap();
        assert_eq!((target.to_string().as_str(), is_same_origin(&base, &target)), (expected, same_origin));
    }
    assert_eq!(resolve_location(&base, "ftp://hub.test/c"), None);
}

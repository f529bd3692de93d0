//! `router()` in a user's own service.

use axum::Router;
use axum::routing::{get, post};
use flock_server::Server;
use futures_util::StreamExt;
use reqwest::Url;
use tokio::net::TcpListener;

use crate::shop::*;

async fn router() -> Router {
    Server::new(shop().await).router()
}

/// Where a browser goes for a link on the page at `path`.
fn follow(path: &str, link: &str) -> String {
    Url::parse("http://localhost").unwrap().join(path).unwrap().join(link).unwrap().path().to_owned()
}

/// The values of an attribute, in their order on the page.
fn attributes<'a>(page: &'a str, name: &str) -> Vec<&'a str> {
    page.split(&format!(" {name}=\"")).skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

/// Loads a page with all its files, and gives the base of its relative URLs.
async fn load(client: &Client, path: &str, title: &str) -> String {
    let page = client.get(path).await;
    assert!(page.text.contains(&format!("<title>{title}</title>")), "{path} gave {}", page.status);
    let links = attributes(&page.text, "href");
    let base = follow(path, links[0]);
    for link in links[1..].iter().chain(&attributes(&page.text, "src")) {
        assert_eq!(client.get(&follow(&base, link)).await.status, 200, "{link} on {path}");
    }
    base
}

#[tokio::test]
async fn a_users_routes_and_fallback_go_before_flocks_in_either_order() {
    let paths = ["/", "/health", "/docs", "/metrics", "/openapi.json", "/ws", "/assets/main.js", "/api/v1/me"];
    let own = paths.iter().fold(Router::new(), |own, path| own.route(path, get(async || "mine")));
    let own = own.fallback(async || "my fallback");
    for merged in [own.clone().merge(router().await), router().await.merge(own)] {
        let client = Client::new(merged);
        for path in paths {
            assert_eq!(client.get(path).await.text, "mine", "{path}");
        }
        assert_eq!(client.get("/elsewhere").await.text, "my fallback");
        client.sync(order("tea", 1)).await;
        load(&client, "/dashboard", "Flock").await;
    }
}

#[tokio::test]
async fn flock_keeps_the_methods_that_the_user_leaves() {
    let own = Router::new().route("/health", post(async || "mine"));
    let client = Client::new(own.merge(router().await));
    assert_eq!(client.get("/health").await.ok()["status"], "ok");
    assert_eq!(client.send("POST", "/health", ()).await.text, "mine");

    let refused = client.send("DELETE", "/api/v1/artifacts", ()).await;
    let mut allowed: Vec<_> = refused.headers["allow"].to_str().unwrap().split(',').collect();
    allowed.sort_unstable();
    assert_eq!((refused.status, allowed), (405, vec!["GET", "HEAD", "POST"]));
}

#[tokio::test]
async fn flocks_checks_leave_the_rest_of_the_service_alone() {
    let own = Router::new().route("/health", get(async || "mine"));
    let guarded = staffed(shop().await).allow_anonymous(false).router();
    let client = Client::new(own.merge(guarded)).header("host", "shop.example.com");
    assert_eq!(client.get("/health").await.text, "mine");
    assert_eq!(client.get("/elsewhere").await.status, 404);
    client.get("me").await.refused(403, "allow_host");
}

#[tokio::test]
async fn everything_works_nested_with_or_without_a_slash() {
    let own = || Router::new().route("/health", get(async || "mine")).fallback(async || "my fallback");
    let with_routes = Server::new(shop().await).routes(Router::new().route("/extra", get(async || "extra")));
    let services = [
        (own().nest("/a/flock", router().await), &["/a/flock"][..]),
        (own().nest("/a/flock/", router().await), &["/a/flock/"]),
        (own().nest("/a", Router::new().nest("/flock", router().await)), &["/a/flock"]),
        (own().nest("/{team}/flock", router().await), &["/a/flock"]),
        (own().nest("/a/flock", with_routes.router()), &["/a/flock"]),
        (own().nest_service("/a/flock", router().await), &["/a/flock", "/a/flock/"]),
    ];
    for (service, front_pages) in services {
        let client = Client::new(service.clone());
        for path in front_pages.iter().chain(&["/a/flock/dashboard"]) {
            assert_eq!(load(&client, path, "Flock").await, "/a/flock/");
        }
        assert_eq!(load(&client, "/a/flock/docs", "Flock API").await, "/a/flock/");
        for page in ["/a/flock/docs", "/a/flock/dashboard"] {
            let with_slash = format!("{page}/");
            let moved = client.get(&with_slash).await;
            assert_eq!((moved.status, &*follow(&with_slash, moved.headers["location"].to_str().unwrap())), (308, page));
        }

        let server = client.get("/a/flock/openapi.json").await.ok()["servers"][0]["url"].clone();
        assert_eq!(follow("/a/flock/openapi.json", text(&server)), "/a/flock/");
        let accepted = client.post("/a/flock/api/v1/artifacts", order("tea", 1)).await.ok();
        client.get(&format!("/a/flock/api/v1/artifacts/{}", text(&accepted["id"]))).await.ok();
        assert_eq!(client.get("/a/flock/health").await.ok()["status"], "ok");
        assert_eq!(client.get("/health").await.text, "mine");

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("ws://{}/a/flock/ws", listener.local_addr().unwrap());
        let serving = tokio::spawn(axum::serve(listener, service).into_future());
        let (mut socket, _) = tokio_tungstenite::connect_async(url).await.unwrap();
        assert!(socket.next().await.unwrap().unwrap().is_text());
        serving.abort();
    }
}

/// `.` would be `/flock/`, which axum does not give to a router that is nested at `/flock`.
#[tokio::test]
async fn the_api_page_links_to_a_dashboard_that_is_there() {
    let client = Client::new(Router::new().nest("/flock", router().await));
    let script = client.get("/flock/assets/docs/main.js").await.text;
    let link = script.split("' }, 'Dashboard')").next().unwrap().rsplit('\'').next().unwrap();
    load(&client, &follow("/flock/docs", link), "Flock").await;
}

//! The routes of the Responses protocol.

use std::collections::hash_map::Entry;
use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state, map_response_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use flock_core::unstable::trace::with_traceparent;
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::fault::Fault;
use super::host::{Caller, Host, Trust};
use super::ids;
use super::progress::{Attendance, End, Progress};
use super::request::Create;
use super::turn::Task;
use crate::outgoing;
use crate::overridable::overridable;

const REQUEST_ID: &str = "x-request-id";

type Reply = Result<Response, Fault>;

pub(super) fn router(host: Arc<Host>) -> Router {
    Router::new()
        .route("/readiness", overridable(get(readiness)))
        .route("/responses", post(create))
        .route("/responses/{id}", get(read).delete(delete))
        .route("/responses/{id}/cancel", post(cancel))
        .route("/responses/{id}/input_items", get(input_items))
        .layer(map_response_with_state(Arc::default(), outgoing::in_pieces))
        .layer(from_fn_with_state(host.clone(), frame))
        .with_state(host)
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

async fn frame(State(host): State<Arc<Host>>, mut request: Request, next: Next) -> Response {
    let fresh = || HeaderValue::try_from(ids::random_hex(32)).unwrap_or(HeaderValue::from_static(""));
    let id = request.headers_mut().entry(REQUEST_ID).or_insert_with(fresh).clone();
    // Any page in the developer's browser could otherwise act as the developer.
    let mut response = if host.trust == Trust::Local && request.headers().contains_key(header::ORIGIN) {
        Fault::invalid("Web pages may not call a local agent.", "origin")
            .with_status(StatusCode::FORBIDDEN)
            .into_response()
    } else {
        next.run(request).await
    };
    response.headers_mut().insert(REQUEST_ID, id);
    response
        .headers_mut()
        .insert("x-platform-server", HeaderValue::from_static(concat!("flock/", env!("CARGO_PKG_VERSION"))));
    response
}

async fn readiness(State(host): State<Arc<Host>>) -> impl IntoResponse {
    let (code, status) = if host.served.is_ready().await {
        (StatusCode::OK, "healthy")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "unavailable")
    };
    (code, Json(json!({ "status": status })))
}

async fn create(State(host): State<Arc<Host>>, headers: HeaderMap, body: Body) -> Reply {
    let request_id = json!({ "request_id": text(&headers, REQUEST_ID) });
    begin(host, &headers, body).await.map_err(|fault| fault.with("additionalInfo", request_id))
}

async fn begin(host: Arc<Host>, headers: &HeaderMap, body: Body) -> Reply {
    let body = host.intake.receive(body).await?;
    let room = host.intake.room_to_parse(&body).await?;
    let request = Create::read(&body.bytes, text(headers, "x-agent-response-id"))?;
    drop(body);
    let (response, is_background) = (request.response(), request.is_background());
    let [id, session] = ["id", "agent_session_id"].map(|field| response[field].as_str().unwrap_or_default().to_owned());
    let progress = Progress::new(response, request.is_stream());
    let attendance = (!is_background).then(|| Attendance(progress.clone()));

    match admit(&host, headers, &request, &id, &progress).await? {
        // It is not stored, since that would take the place of what has the id, or belong to nobody.
        Err(why) => progress.end(progress.concluded(End::Failed("invalid_prompt", why), None)),
        Ok(caller) => {
            let ((begun, has_begun), parent) =
                (oneshot::channel(), text(headers, "traceparent").unwrap_or_default().to_owned());
            let task =
                Task { host: host.clone(), caller, request, id, progress: progress.clone(), begun: Some(begun), room };
            tokio::spawn(async move { with_traceparent(&parent, task.run()).await });
            _ = has_begun.await;
        }
    }
    let reply = match (progress.is_stream, is_background) {
        (true, _) => stream(&host, &progress, 0, attendance),
        (false, true) => Json(progress.response()).into_response(),
        (false, false) => Json(progress.ended().await).into_response(),
    };
    Ok(([("x-agent-session-id", session)], reply).into_response())
}

/// Claims the id for the caller. The inner error fails the response.
async fn admit(
    host: &Host,
    headers: &HeaderMap,
    request: &Create,
    id: &str,
    progress: &Arc<Progress>,
) -> Result<Result<Caller, String>, Fault> {
    let caller = match host.caller(headers) {
        Ok(caller) => caller,
        Err(why) => return Ok(Err(why.to_owned())),
    };
    if let Some(previous) = &request.previous_response_id {
        let param = "previous_response_id";
        let found = host.storage.get(&caller, previous).await?.ok_or_else(|| Fault::not_found(previous, param))?;
        if found["status"] == "in_progress" {
            return Err(Fault::invalid("The previous response has not ended.", param));
        }
    }
    let (key, taken) = (caller.key(id), || Err(format!("The response id '{id}' is not available.")));
    // A response is stored before it stops being live, so in this order it is in one of the two.
    let is_live = host.live().contains_key(&key);
    if request.chose_id() && (is_live || host.storage.is_taken(&caller, id).await?) {
        return Ok(taken());
    }
    Ok(match host.live().entry(key) {
        Entry::Occupied(_) => taken(),
        Entry::Vacant(place) => {
            place.insert(progress.clone());
            Ok(caller)
        }
    })
}

fn stream(host: &Host, progress: &Progress, first: usize, attendance: Option<Attendance>) -> Response {
    let events = progress.events(first, host.keep_alive).inspect(move |_| _ = attendance.as_ref());
    let headers = [
        ("x-accel-buffering", "no"),
        ("content-type", "text/event-stream; charset=utf-8"),
        ("cache-control", "no-cache"),
    ];
    (headers, Body::from_stream(events.map(Ok::<_, Infallible>))).into_response()
}

/// The response that a path names, if it is the caller's.
struct Found {
    host: Arc<Host>,
    caller: Caller,
    id: String,
    response: Value,
    live: Option<Arc<Progress>>,
}

impl FromRequestParts<Arc<Host>> for Found {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, host: &Arc<Host>) -> Result<Self, Fault> {
        let ids = Path::<Vec<String>>::from_request_parts(parts, host).await;
        let id = ids.ok().and_then(|mut ids| ids.pop()).unwrap_or_default();
        ids::check(&id, "response_id")?;
        let caller = host.caller(&parts.headers).map_err(|_| Fault::not_found(&id, "response_id"))?;
        let live = host.live().get(&caller.key(&id)).cloned();
        let response = match &live {
            Some(progress) => progress.response(),
            None => host.storage.get(&caller, &id).await?.ok_or_else(|| Fault::not_found(&id, "response_id"))?,
        };
        Ok(Self { host: host.clone(), caller, id, response, live })
    }
}

fn params<T>(query: Result<Query<T>, QueryRejection>) -> Result<T, Fault> {
    query.map(|query| query.0).map_err(|error| Fault::new("invalid_request_error", error.body_text(), None))
}

#[derive(Deserialize)]
struct Replay {
    stream: Option<String>,
    starting_after: Option<i64>,
}

async fn read(Found { host, response, live, .. }: Found, query: Result<Query<Replay>, QueryRejection>) -> Reply {
    let Replay { stream: wanted, starting_after } = params(query)?;
    let refused = |why: &str| Err(Fault::invalid(format!("This response cannot be streamed because {why}."), "stream"));
    let first = starting_after.map_or(0, |last| last.saturating_add(1)).try_into().unwrap_or(0);
    match live.filter(|progress| progress.is_stream) {
        _ if !wanted.is_some_and(|it| it.eq_ignore_ascii_case("true")) => Ok(Json(response).into_response()),
        _ if response["background"] != true => refused("it was not created with background=true"),
        Some(progress) => Ok(stream(&host, &progress, first, None)),
        None => refused("it was not created with stream=true or the stream TTL has expired"),
    }
}

async fn cancel(Found { mut response, live, .. }: Found) -> Reply {
    let refused = |kind: &str| Err(Fault::invalid(format!("Cannot cancel a {kind} response."), "response_id"));
    if response["background"] != true {
        return refused("synchronous");
    }
    if let Some(progress) = live {
        progress.cancellation.notify_one();
        response = progress.ended().await;
    }
    match response["status"].as_str().unwrap_or_default() {
        "cancelled" => Ok(Json(response).into_response()),
        "in_progress" => Err(Fault::invalid("This response does not run in this process.", "response_id")),
        status => refused(status),
    }
}

async fn delete(Found { host, caller, id, live, .. }: Found) -> Reply {
    if live.is_some_and(|progress| !progress.has_ended()) {
        return Err(Fault::invalid("Cannot delete an in-flight response.", "response_id"));
    }
    host.storage.delete(&caller, &id).await?;
    host.live().remove(&caller.key(&id));
    Ok(Json(json!({ "id": id, "object": "response", "deleted": true })).into_response())
}

#[derive(Deserialize)]
struct Page {
    limit: Option<i64>,
    order: Option<String>,
    after: Option<String>,
    before: Option<String>,
}

async fn input_items(Found { host, caller, id, .. }: Found, query: Result<Query<Page>, QueryRejection>) -> Reply {
    let Page { limit, order, after, before } = params(query)?;
    let limit = Some(limit.unwrap_or(20)).filter(|limit| (1..=100).contains(limit));
    let limit = limit.ok_or_else(|| Fault::invalid("limit must be between 1 and 100", "limit"))? as usize;
    let mut items = host.storage.input_items(&caller, &id).await?;
    match order.as_deref() {
        None | Some("desc") => items.reverse(),
        Some("asc") => {}
        Some(_) => return Err(Fault::invalid("order must be 'asc' or 'desc'", "order")),
    }
    let find = |cursor: Option<String>, param| {
        let position = |id: String| items.iter().position(|item| item["id"] == id);
        cursor
            .map(|id| position(id).ok_or_else(|| Fault::invalid("This response has no such item.", param)))
            .transpose()
    };
    let range = find(after, "after")?.map_or(0, |at| at + 1)..find(before, "before")?.unwrap_or(items.len());
    let rest = items.get(range).unwrap_or_default();
    let (data, has_more) = (&rest[..rest.len().min(limit)], rest.len() > limit);
    let [first, last] = [data.first(), data.last()].map(|item| item.map(|item| &item["id"]));
    Ok(Json(json!({ "object": "list", "data": data, "first_id": first, "last_id": last, "has_more": has_more }))
        .into_response())
}

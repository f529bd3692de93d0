//! The dashboard's files, which are part of the program.

use std::sync::Arc;

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::overridable::overridable;
use crate::server::Shared;

/// Nothing runs or loads but these files, so markup in a payload can do nothing even if it gets into the page.
const POLICY: &str = "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'self'; \
                      form-action 'none'; frame-ancestors 'none'";

const DASHBOARD: &str = include_str!("../dashboard/index.html");

macro_rules! files {
    ($($path:literal,)*) => {
        [$(($path, include_str!(concat!("../dashboard/", $path))),)*]
    };
}

/// Each is served at `assets/<path>`.
const FILES: &[(&str, &str)] = &files![
    "api.js",
    "docs/examples.js",
    "docs/main.js",
    "docs/reply.js",
    "docs/shape.js",
    "docs/try.js",
    "dom.js",
    "filters.js",
    "format.js",
    "forms/dialog.js",
    "forms/fields.js",
    "forms/fields/durations.js",
    "forms/fields/faults.js",
    "forms/fields/field.js",
    "forms/fields/files.js",
    "forms/fields/frame.js",
    "forms/fields/limits.js",
    "forms/fields/lists.js",
    "forms/fields/maps.js",
    "forms/fields/numbers.js",
    "forms/fields/objects.js",
    "forms/fields/rows.js",
    "forms/fields/texts.js",
    "forms/fields/times.js",
    "forms/fields/variants.js",
    "forms/fields/zones.js",
    "forms/form.js",
    "forms/publish.js",
    "forms/run.js",
    "graph/canvas.js",
    "graph/edges.js",
    "graph/layered.js",
    "graph/layouts.js",
    "graph/packing.js",
    "icon.svg",
    "inbox/answer.js",
    "inbox/background.js",
    "inbox/detail.js",
    "inbox/items.js",
    "inbox/view.js",
    "inspector/agent.js",
    "inspector/artifact.js",
    "inspector/cascade.js",
    "inspector/lanes.js",
    "inspector/overview.js",
    "inspector/pair-runs.js",
    "inspector/rerun.js",
    "inspector/rows.js",
    "inspector/run.js",
    "inspector/view.js",
    "links.js",
    "live/address.js",
    "live/connection.js",
    "live/flock.js",
    "live/ids.js",
    "live/pace.js",
    "live/resource.js",
    "live/selection.js",
    "main.js",
    "masthead.js",
    "schema.js",
    "shortcuts.js",
    "steady.js",
    "styles/controls.css",
    "styles/docs.css",
    "styles/fields.css",
    "styles/graph.css",
    "styles/inbox.css",
    "styles/inspector.css",
    "styles/shell.css",
    "styles/theme.css",
    "styles/traces.css",
    "styles/values.css",
    "token.js",
    "traces/console.js",
    "traces/conversation.js",
    "traces/guide.js",
    "traces/list.js",
    "traces/marks.js",
    "traces/settings.js",
    "traces/span.js",
    "traces/statistics.js",
    "traces/table.js",
    "traces/timeline.js",
    "traces/view.js",
    "traces/waterfall.js",
    "values/files.js",
    "values/formatted.js",
    "values/payload.js",
    "values/thumbnail.js",
    "values/variant.js",
    "values/viewer.js",
    "views/agents.js",
    "views/artifact-filters.js",
    "views/blackboard.js",
    "views/lineage.js",
    "views/marks.js",
    "views/wiring.js",
    "widgets.js",
];

/// Every link and redirect is relative, so that the routes work under any prefix.
pub(crate) fn routes() -> Router<Arc<Shared>> {
    let pages = [
        ("/", get(dashboard)),
        // For links. The user may have taken `/`, and under a prefix axum routes only one of its two spellings.
        ("/dashboard", get(async || file("index.html", DASHBOARD))),
        ("/dashboard/", get(Redirect::permanent("../dashboard"))),
        ("/docs", get(async || file("docs.html", include_str!("../dashboard/docs.html")))),
        ("/docs/", get(Redirect::permanent("../docs"))),
    ];
    let pages = pages.into_iter().fold(Router::new(), |router, (path, page)| router.route(path, overridable(page)));
    FILES.iter().fold(pages, |router, &(path, text)| {
        router.route(&format!("/assets/{path}"), overridable(get(async move || file(path, text))))
    })
}

/// Nested at `/flock`, the page's relative URLs must begin at `/flock/`.
async fn dashboard(OriginalUri(uri): OriginalUri) -> Response {
    let folder: Vec<_> = percent_decode_str(uri.path().rsplit('/').next().unwrap_or_default()).collect();
    let base = if folder.is_empty() { String::new() } else { format!("{}/", percent_encode(&folder, ESCAPED)) };
    file("index.html", DASHBOARD.replacen("<base href=\"./", &format!("<base href=\"./{base}"), 1))
}

const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

fn file(path: &str, text: impl IntoResponse) -> Response {
    let kind = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let headers =
        [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "no-cache"), (header::CONTENT_SECURITY_POLICY, POLICY)];
    (headers, text).into_response()
}

//! MCP, against the protocol's own servers from npm, and against scripts that behave as others do.

use std::path::Path;
use std::process::Stdio;

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use flock_core::{BoxError, EngineReply, EngineRequest, Flock, ToolServer, agent, flock_type};
use flock_engines::McpServer;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::formats::Said;
use crate::mock::Mock;
use crate::{Ticket, Triage, VALID, ticket};

/// The name of a tool, and its arguments.
#[flock_type]
struct Call(String, Value);

#[flock_type]
struct Outcome {
    offered: Vec<String>,
    result: Result<Value, String>,
}

#[agent(consumes(Call), publishes(Outcome), mcp("demo", allow("echo", "get-env")))]
struct Caller;

async fn calls_as_told(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let (call, tools) = (request.input::<Call>()?, request.tools().await?);
    let tool = tools.iter().find(|tool| tool.name() == call.0).ok_or("no such tool")?;
    let result = tool.call(request.ctx(), call.1.clone()).await.map_err(|error| error.to_string());
    Ok(EngineReply::new().with(Outcome { offered: tools.iter().map(|tool| tool.name().to_owned()).collect(), result }))
}

async fn flock_with(server: McpServer) -> flock_core::Result<Flock> {
    Flock::builder().agent(Caller).engine(calls_as_told).mcp("demo", server).build().await
}

async fn echo(flock: &Flock) -> flock_core::Result<Outcome> {
    flock.invoke(Caller, Call("echo".into(), json!({ "message": "hi" }))).await
}

fn reference_server() -> String {
    std::env::var("FLOCK_TEST_MCP_SERVER").expect("scripts/test-services sets this")
}

#[tokio::test]
async fn a_server_that_cannot_work_is_named_and_its_secrets_are_not() {
    let error = flock_with(McpServer::http("hunter2-secret")).await.unwrap_err().to_string();
    assert!(error.contains("the MCP server `demo`: its address is not a URL") && !error.contains("hunter2"), "{error}");
    let missing = flock_with(McpServer::stdio("./no-such-program", ["--key=hunter2"])).await.unwrap();
    let error = echo(&missing).await.unwrap_err().to_string();
    assert!(error.contains("`demo`: cannot start ./no-such-program") && !error.contains("hunter2"), "{error}");

    let refusing = Mock::sending(500, json!("wrong key hunter2-secret")).await;
    let server = McpServer::http(format!("{}/mcp?key=hunter2", refusing.url)).header("X-Key", "hunter2-secret");
    let error = echo(&flock_with(server).await.unwrap()).await.unwrap_err().to_string();
    assert!(error.contains("`demo`") && !error.contains("hunter2"), "{error}");
    assert_eq!(refusing.requests()[0].headers["x-key"], "hunter2-secret");
}

#[tokio::test]
#[ignore = "needs the MCP server that scripts/test-services installs"]
async fn a_program_starts_when_needed_restarts_when_killed_and_ends_on_shutdown() {
    let folder = tempfile::tempdir().unwrap();
    let pid_file = folder.path().join("pid");
    let script = ["-c", r#"echo $$ > "$0"; exec node "$1" stdio"#, pid_file.to_str().unwrap(), &reference_server()];
    let flock = flock_with(McpServer::stdio("sh", script).env("GREETING", "hello")).await.unwrap();
    assert!(!pid_file.exists());

    let Outcome { offered, result } = echo(&flock).await.unwrap();
    assert_eq!((offered, result), (vec!["echo".into(), "get-env".into()], Ok(json!("Echo: hi"))));
    assert!(flock.invoke(Caller, Call("echo".into(), json!({}))).await.unwrap().result.is_err());
    let environment =
        flock.invoke(Caller, Call("get-env".into(), json!({}))).await.unwrap().result.unwrap().to_string();
    assert!(environment.contains("GREETING") && !environment.contains("FLOCK_TEST"), "{environment}");

    assert!(signal("-KILL", &pid_file).await);
    assert_eq!(echo(&flock).await.unwrap().result, Ok(json!("Echo: hi")));
    assert!(signal("-0", &pid_file).await);
    flock.shutdown().await.unwrap();
    assert!(!signal("-0", &pid_file).await);
}

async fn signal(name: &str, pid_file: &Path) -> bool {
    let kill = format!("kill {name} {}", std::fs::read_to_string(pid_file).unwrap());
    Command::new("sh").args(["-c", &kill]).stderr(Stdio::null()).status().await.unwrap().success()
}

#[tokio::test]
#[ignore = "needs the MCP server that scripts/test-services installs"]
async fn a_server_on_http_is_found_again_after_a_restart() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let flock = flock_with(McpServer::http(format!("http://127.0.0.1:{port}/mcp"))).await.unwrap();
    for _ in 0..2 {
        let mut server = serve_on(port).await;
        assert_eq!(echo(&flock).await.unwrap().result, Ok(json!("Echo: hi")));
        server.kill().await.unwrap();
        echo(&flock).await.unwrap_err();
    }
}

async fn serve_on(port: u16) -> Child {
    // The server has no option for its address, and would listen on every interface.
    let on_loopback = "data:text/javascript,import net from 'node:net'; const { listen } = net.Server.prototype; \
        net.Server.prototype.listen = function (port, ready) { return listen.call(this, port, '127.0.0.1', ready) }";
    let mut command = Command::new("node");
    command.args(["--import", on_loopback, &reference_server(), "streamableHttp"]).env("PORT", port.to_string());
    let mut server = command.stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(server.stderr.as_mut().unwrap()).lines();
    while !lines.next_line().await.unwrap().expect("the server ended").contains("listening") {}
    server
}

#[tokio::test]
#[ignore = "needs the MCP server that scripts/test-services installs"]
async fn the_filesystem_server_keeps_three_edits_of_one_reply() {
    #[agent(consumes(Ticket), publishes(Triage), mcp("files"))]
    struct Editor;

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().join("list.txt");
    std::fs::write(&path, "one\ntwo\nthree\n").unwrap();
    let edit = |said: Said, word: &str| {
        said.call(
            word,
            "edit_file",
            json!({ "path": path, "edits": [{ "oldText": word, "newText": word.to_uppercase() }] }),
        )
    };
    let edits = ["one", "two", "three"].into_iter().fold(Said::default(), edit);
    let mock = Mock::saying([edits.call("read", "read_text_file", json!({ "path": path })), Said::text(VALID)]).await;
    let program = std::env::var("FLOCK_TEST_MCP_FILESYSTEM").expect("scripts/test-services sets this");
    let files = || McpServer::stdio("node", [Path::new(&program), folder.path()]);
    let flock =
        Flock::builder().agent(Editor).mcp("files", files()).engine(mock.llm("openai/m")).build().await.unwrap();
    flock.invoke(Editor, ticket()).await.unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "ONE\nTWO\nTHREE\n");
    assert_eq!(mock.requests()[1].body["messages"][6]["content"], "ONE\nTWO\nTHREE\n");

    let tools = files().tools().await.unwrap();
    let is_parallel = |name| tools.iter().find(|tool| tool.name() == name).unwrap().is_parallel();
    assert_eq!(["read_text_file", "edit_file"].map(is_parallel), [true, false]);
}

/// A server on HTTP that answers only `opening` as the first request, and gives `result` for every call.
async fn scripted(opening: &'static str, result: Value) -> Mock {
    Mock::new(move |request, _| {
        let about = json!({ "name": "desk", "version": "1" });
        let mut answer = match request.body["method"].as_str().unwrap() {
            method @ ("initialize" | "server/discover") if method != opening => {
                return StatusCode::INTERNAL_SERVER_ERROR.into_response();
            }
            "initialize" => {
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": about })
            }
            "server/discover" => {
                json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} }, "serverInfo": about })
            }
            "tools/list" => {
                json!({ "tools": (["echo", "get-env"].map(|name| json!({ "name": name, "inputSchema": {} }))) })
            }
            "tools/call" => result.clone(),
            _ => return StatusCode::ACCEPTED.into_response(),
        };
        if opening == "server/discover" {
            (answer["resultType"], answer["ttlMs"], answer["cacheScope"]) =
                (json!("complete"), json!(0), json!("private"));
        }
        Json(json!({ "jsonrpc": "2.0", "id": request.body["id"], "result": answer })).into_response()
    })
    .await
}

#[tokio::test]
async fn a_server_of_either_revision_alone_is_understood_and_its_structured_content_passed_on() {
    let tickets = json!({ "tickets": ["printer"] });
    for opening in ["initialize", "server/discover"] {
        for (text, structured, wanted) in [
            ("1 ticket", &tickets, "1 ticket\n{\"tickets\":[\"printer\"]}"),
            ("{ \"tickets\": [\"printer\"] }", &tickets, "{ \"tickets\": [\"printer\"] }"),
            ("plain", &json!({ "result": "plain" }), "plain"),
        ] {
            let result = json!({ "content": [{ "type": "text", "text": text }], "structuredContent": structured });
            let flock = flock_with(McpServer::http(scripted(opening, result).await.url)).await.unwrap();
            assert_eq!(echo(&flock).await.unwrap().result, Ok(json!(wanted)), "{opening}");
        }
    }
}

#[tokio::test]
#[ignore = "needs the Python packages that scripts/test-services installs"]
async fn the_official_python_server_is_spoken_to_in_the_revision_of_2026() {
    let script = "\
from mcp.server.mcpserver import Context, MCPServer
server = MCPServer('desk')
@server.tool()
def echo(message: str, context: Context) -> str: return f'{message} {context.protocol_version}'
@server.tool(name='get-env')
def other() -> None: pass
server.run()";
    let python = std::env::var("FLOCK_TEST_PYTHON").expect("scripts/test-services sets this");
    let flock = flock_with(McpServer::stdio(python, ["-c", script])).await.unwrap();
    assert_eq!(echo(&flock).await.unwrap().result, Ok(json!("hi 2026-07-28")));
}

//! The text of a run by field, while its engine writes it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use flock::prelude::*;
use flock::store::Query;
use flock::testing::{Recorder, Replay};
use flock::{AgentComponent, BoxError, Engine, Event, FlockBuilder, Following, Payloads};
use serde_json::{Value, json};

use crate::limits::seeds;
use crate::scene::*;

#[flock_type]
struct Note {
    text: String,
}

fn note(text: &str) -> Note {
    Note { text: text.to_owned() }
}

/// What a user interface has: the tokens, and the text of each field.
#[derive(Debug, Default, PartialEq)]
struct Screen {
    tokens: String,
    fields: BTreeMap<String, String>,
}

/// Each screen that a reset has wiped, and the last one.
async fn screens(mut following: Following) -> Vec<Screen> {
    let mut screens = vec![Screen::default()];
    while let Some(event) = following.next().await {
        let screen = screens.last_mut().unwrap();
        match event {
            Event::Token { text, .. } => screen.tokens += &text,
            Event::Text { type_name, item, path, text, .. } => {
                *screen.fields.entry(format!("{type_name}{item}{path}")).or_default() += &text;
            }
            Event::TextReset { .. } => screens.push(Screen::default()),
            _ => {}
        }
    }
    screens
}

async fn shown(builder: FlockBuilder) -> Vec<Screen> {
    let flock = builder.build().await.unwrap();
    screens(flock.publish(a(0)).follow().await.unwrap()).await
}

fn of_note(text: &str) -> Screen {
    Screen { tokens: json!({ "text": text }).to_string(), fields: [("Note0/text".to_owned(), text.to_owned())].into() }
}

/// Writes a note, a character each millisecond.
async fn type_out(request: &EngineRequest, text: &str) -> Result<EngineReply, BoxError> {
    for character in json!({ "text": text }).to_string().chars() {
        request.emit_token(&character.to_string());
        sleep_ms(1).await;
    }
    Ok(EngineReply::new().with(note(text)))
}

/// Each request gets the next text. One that begins with `!` fails once it is written.
fn typist(texts: &'static [&'static str]) -> impl Engine {
    let asked = Arc::new(AtomicU32::new(0));
    move |request: EngineRequest| {
        let text = texts[asked.fetch_add(1, Ordering::Relaxed) as usize];
        async move {
            type_out(&request, text).await.and_then(|it| if text.starts_with('!') { Err("no".into()) } else { Ok(it) })
        }
    }
}

#[agent(consumes(A), publishes(Note))]
struct Writer;

#[tokio::test(start_paused = true)]
async fn a_retry_a_fallback_and_a_failure_take_the_text_back() {
    #[agent(consumes(A), publishes(Note), retries = 1, fallback = Writer)]
    struct Shaky;
    let screens = shown(Flock::builder().agent(Shaky).engine(typist(&["!one", "!two", "three"]))).await;
    assert_eq!(screens, [of_note("!one"), of_note("!two"), of_note("three")]);
    assert_eq!(
        shown(Flock::builder().agent(Writer).engine(typist(&["!one"]))).await,
        [of_note("!one"), Screen::default()]
    );
}

#[tokio::test(start_paused = true)]
async fn one_candidate_shows_at_a_time_and_the_last_is_the_winner() {
    #[agent(consumes(A), publishes(Note), best_of(3, score = |note: &Note| note.text.len() as f64))]
    struct Best;
    let best = |texts| shown(Flock::builder().agent(Best).engine(typist(texts)));
    assert_eq!(best(&["longest", "a", "bb"]).await, [of_note("longest")]);
    assert_eq!(best(&["a", "bb", "longest"]).await, [of_note("a"), of_note("longest")]);
    assert_eq!(best(&["!longest", "bb", "a"]).await, [of_note("!longest"), of_note("bb")]);
}

#[tokio::test(start_paused = true)]
async fn an_escalation_takes_the_first_answer_back() {
    #[decision]
    struct Urgent;
    #[agent(consumes(A), decides(Urgent, threshold = 0.9, escalate))]
    struct Judge;
    let saying = |yes: f64| {
        move |request: EngineRequest| async move {
            request.emit_token(&yes.to_string());
            let answer = json!({ "probabilities": { "yes": yes, "no": 1.0 - yes } });
            Ok::<_, BoxError>(EngineReply::new().with_json(&request.contract().outputs()[0], &answer)?)
        }
    };
    let screens = shown(Flock::builder().agent(Judge).decision_model(saying(0.5)).escalation_model(saying(0.95))).await;
    let tokens = |tokens: &str| Screen { tokens: tokens.to_owned(), ..Screen::default() };
    assert_eq!(screens, [tokens("0.5"), tokens("0.95")]);
}

#[tokio::test(start_paused = true)]
async fn the_requests_of_a_fn_do_not_interleave_and_what_it_returns_is_shown_last() {
    #[agent(consumes(A), publishes(Note))]
    async fn editor(input: &A, ctx: Ctx) -> flock::Result<Note> {
        let (first, second) = tokio::join!(ctx.generate::<Note>(input), ctx.generate::<Note>(input));
        let third = ctx.generate::<Note>(&first?).await?;
        Ok(note(&format!("{} {}", second?.text, third.text)))
    }
    let screens = shown(Flock::builder().agent(editor).engine(typist(&["one", "a longer two", "three"]))).await;
    assert_eq!(screens, [of_note("one"), of_note("three"), of_note("a longer two three")]);
}

#[tokio::test(start_paused = true)]
async fn a_type_that_a_fn_does_not_publish_has_no_text() {
    #[agent(consumes(A), publishes(B))]
    async fn thinker(input: &A, ctx: Ctx) -> flock::Result<B> {
        Ok(b(ctx.generate::<Note>(input).await?.text.len() as u32))
    }
    let screens = shown(Flock::builder().agent(thinker).engine(typist(&["private"]))).await;
    assert_eq!(screens, [Screen { fields: BTreeMap::new(), ..of_note("private") }]);
}

#[tokio::test(start_paused = true)]
async fn what_a_component_makes_of_the_output_replaces_the_text() {
    struct Censor;
    impl AgentComponent for Censor {
        async fn post_evaluate(&self, _: &Ctx, outputs: &mut Payloads) -> Result<(), BoxError> {
            outputs.of::<Note>().for_each(|note| note.text = "***".to_owned());
            Ok(())
        }
    }
    let screens = shown(Flock::builder().agent(Writer).agent_component(Censor).engine(typist(&["darn"]))).await;
    assert_eq!(screens, [of_note("darn"), of_note("***")]);
}

#[tokio::test(start_paused = true)]
async fn an_engine_may_name_the_field_itself_and_goes_unheard_once_it_has_ended() {
    #[agent(consumes(A), publishes(Note))]
    async fn patient(input: &A, ctx: Ctx) -> flock::Result<Note> {
        let note = ctx.generate(input).await?;
        sleep_ms(10).await;
        Ok(note)
    }
    async fn by_hand(request: EngineRequest) -> Result<EngineReply, BoxError> {
        let output = request.contract().outputs()[0].clone();
        request.emit_text(&output, 0, "/text", "Wrong");
        request.restart_text();
        request.emit_text(&output, 0, "/text", "Dear ");
        tokio::spawn(async move { request.emit_text(&output, 0, "/text", "late") });
        Ok(EngineReply::new().with(note("Dear Ada")))
    }
    let without_tokens = |text| Screen { tokens: String::new(), ..of_note(text) };
    let screens = shown(Flock::builder().agent(patient).engine(by_hand)).await;
    assert_eq!(screens, [without_tokens("Wrong"), without_tokens("Dear Ada")]);
}

#[tokio::test(start_paused = true)]
async fn a_reset_reaches_all_who_saw_the_text_although_the_run_has_read_a_secret_since() {
    #[agent(consumes(A), publishes(Note), labels("care"))]
    async fn careful(input: &A, ctx: Ctx) -> flock::Result<Note> {
        ctx.generate::<Note>(input).await?;
        ctx.query(Query::new().of::<B>()).await?;
        Ok(note("other"))
    }
    let flock = Flock::builder().agent(careful).engine(typist(&["Hi"])).build().await.unwrap();
    flock.publish(b(0)).visibility(Visibility::labelled(["care"])).await.unwrap();
    let mut following = flock.publish(a(0)).follow().await.unwrap();
    let mut seen = Vec::new();
    while let Some(event) = following.next().await {
        match event {
            Event::TextReset { visibility, .. } => seen.push(("reset", visibility == Visibility::Public)),
            Event::Text { visibility, .. } => seen.push(("text", visibility == Visibility::Public)),
            _ => {}
        }
    }
    seen.dedup();
    assert_eq!(seen, [("text", true), ("reset", true), ("text", false)]);
}

#[tokio::test(start_paused = true)]
async fn a_replay_gives_the_text_that_the_recorded_run_ended_with() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("recording.jsonl");
    let recorder = Recorder::create(&path, typist(&["Hello"])).unwrap();
    assert_eq!(shown(Flock::builder().agent(Writer).engine(recorder)).await, [of_note("Hello")]);
    let replayed = shown(Flock::builder().agent(Writer).engine(Replay::open(&path).unwrap())).await;
    assert_eq!(replayed, [Screen { tokens: String::new(), ..of_note("Hello") }]);
}

#[tokio::test(start_paused = true)]
async fn a_follower_gets_the_text_of_its_own_item_of_a_batch() {
    #[agent(consumes(A, batch(size = 2)), publishes(Note, fan_out = each))]
    struct Each;
    async fn backwards(request: EngineRequest) -> Result<EngineReply, BoxError> {
        request.emit_token(r#"[{"input": 2, "output": {"text": "sec"}}, {"input": "1", "output": {"text": "fir"#);
        Ok(EngineReply::new().with(note("first")).with(note("second")))
    }
    let flock = Flock::builder().agent(Each).engine(backwards).build().await.unwrap();
    let followers = [flock.publish(a(0)).follow().await.unwrap(), flock.publish(a(1)).follow().await.unwrap()];
    for (following, (field, text)) in followers.into_iter().zip([("Note0/text", "first"), ("Note1/text", "second")]) {
        let [screen] = screens(following).await.try_into().unwrap();
        assert_eq!(screen, Screen { tokens: String::new(), fields: [(field.to_owned(), text.to_owned())].into() });
    }
}

#[tokio::test(start_paused = true)]
async fn the_flocks_events_have_text_only_for_those_who_ask() {
    let flock = Flock::builder().agent(Writer).engine(typist(&["Hi"])).build().await.unwrap();
    let readers = [(flock.events(), ""), (flock.events_with_text(), "Hi")];
    let _: Note = flock.invoke(Writer, a(0)).await.unwrap();
    drop(flock);
    for (mut events, expected) in readers {
        let mut shown = String::new();
        while let Some(event) = events.next().await {
            if let Event::Text { text, .. } = event {
                shown += &text;
            }
        }
        assert_eq!(shown, expected);
    }
}

#[flock_type]
struct Section {
    title: String,
    pages: u32,
    remark: Option<String>,
    lines: Vec<Vec<String>>,
    pair: (bool, String),
    by_name: BTreeMap<String, String>,
    parts: Vec<Section>,
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let characters = Vec::from_iter("ab \"\\/\n\t\r\u{8}\u{c}\0{}[],:~u0é€\u{d7ff}\u{e000}😀\u{10ffff}".chars());
    (0..random.usize(0..8)).map(|_| characters[random.usize(..characters.len())]).collect()
}

fn random_section(random: &mut fastrand::Rng, depth: usize) -> Value {
    let line = |random: &mut fastrand::Rng| Vec::from_iter((0..random.usize(0..3)).map(|_| random_text(random)));
    json!({
        "title": random_text(random),
        "pages": random.u16(..),
        "remark": random.bool().then(|| random_text(random)),
        "lines": Vec::from_iter((0..random.usize(0..3)).map(|_| line(random))),
        "pair": [random.bool(), random_text(random)],
        "by_name": BTreeMap::from_iter((0..random.usize(0..3)).map(|_| (random_text(random), random_text(random)))),
        "parts": Vec::from_iter((0..random.usize(0..=depth)).map(|_| random_section(random, depth - 1))),
    })
}

/// JSON with its members in any order, any white space, and any spelling of each character.
fn spelled(json: &Value, random: &mut fastrand::Rng) -> String {
    let spell = |character: char, random: &mut fastrand::Rng| match random.u8(0..4) {
        0 => character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
        1 => character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect(),
        2 if character == '/' => r"\/".to_owned(),
        _ => json!(character).to_string()[1..].strip_suffix('"').unwrap().to_owned(),
    };
    let text = match json {
        Value::String(text) => format!("\"{}\"", text.chars().map(|it| spell(it, random)).collect::<String>()),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(|it| spelled(it, random))).join(",")),
        Value::Object(members) => {
            let member = |(key, value)| format!("{}:{}", spelled(&json!(key), random), spelled(value, random));
            let mut members = Vec::from_iter(members.iter().map(member));
            random.shuffle(&mut members);
            format!("{{{}}}", members.join(","))
        }
        other => other.to_string(),
    };
    format!("{0}{text}{0}", ["", " ", "\r\n\t"][random.usize(0..3)])
}

fn count_strings(json: &Value) -> usize {
    match json {
        Value::String(text) => usize::from(!text.is_empty()),
        Value::Array(items) => items.iter().map(count_strings).sum(),
        Value::Object(members) => members.values().map(count_strings).sum(),
        _ => 0,
    }
}

/// The engine fails at the end, so all the text has come from the pieces and none from the outputs.
#[tokio::test(start_paused = true)]
async fn properties_the_text_of_any_pieces_is_what_serde_json_reads_in_the_whole() {
    #[agent(consumes(A), publishes(Section, fan_out = 0..=3), publishes(Note))]
    struct Author;
    let pieces = Arc::new(Mutex::new(Vec::<String>::new()));
    let to_write = pieces.clone();
    let engine = move |request: EngineRequest| {
        to_write.lock().unwrap().iter().for_each(|piece| request.emit_token(piece));
        async { Err::<EngineReply, _>("cut off") }
    };
    let flock = Flock::builder().agent(Author).engine(engine).build().await.unwrap();
    for seed in seeds(300) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let sections = Vec::from_iter((0..random.usize(0..=3)).map(|_| random_section(random, 2)));
        let reply = spelled(&json!({ "Section": sections, "Note": { "text": random_text(random) } }), random);
        let (mut characters, longest) = (reply.chars().peekable(), [1, 3, 20, 10_000][random.usize(0..4)]);
        pieces.lock().unwrap().clear();
        while characters.peek().is_some() {
            pieces.lock().unwrap().push(characters.by_ref().take(random.usize(1..=longest)).collect());
        }

        let Screen { tokens, fields } = screens(flock.publish(a(0)).follow().await.unwrap()).await.swap_remove(0);
        let whole: Value = serde_json::from_str(&reply).unwrap();
        assert_eq!((tokens, fields.len()), (reply, count_strings(&whole)), "seed {seed}");
        for (field, text) in fields {
            let pointer = match field.strip_prefix("Section") {
                Some(rest) => format!("/Section/{rest}"),
                None => field.replacen("Note0", "/Note", 1),
            };
            assert_eq!(whole.pointer(&pointer), Some(&json!(text)), "seed {seed}: {field}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn tokens_that_are_no_json_or_nest_without_end_do_no_harm() {
    for tokens in
        [&*"[".repeat(100_000), r#"{"text": "\ud83d"}"#, r#"{"text": "\ué€😀"}"#, "}],:\"", r#"{"text": "x\q"#]
    {
        let tokens = tokens.to_owned();
        let engine = move |request: EngineRequest| {
            request.emit_token(&tokens);
            async { Ok::<_, BoxError>(EngineReply::new().with(note("fine"))) }
        };
        let last = shown(Flock::builder().agent(Writer).engine(engine)).await.pop().unwrap();
        assert_eq!(last.fields, of_note("fine").fields);
    }
}

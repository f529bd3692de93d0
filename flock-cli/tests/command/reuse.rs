//! What a second `run` on a store takes from it, and what it does again.

use serde_json::json;

use crate::model::Model;
use crate::project::{Project, Ran};

pub(crate) const NOTHING: [&str; 0] = [];
pub(crate) const ONE_BY_ONE: &str = "consumes = 'Ticket'";
pub(crate) const APPROVED: &str = "consumes = ['Ticket', 'Approval']";
pub(crate) const JOINED: &str = "consumes = { types = ['Ticket', 'Approval'], join = { by = 'key' } }";
pub(crate) const BATCHED: &str = "consumes = { types = ['Ticket'], batch = { size = 2 } }";

/// A flock of one agent with this gate.
pub(crate) fn desk(gate: &str) -> (Project, Model) {
    let types =
        "[types]\nTicket = 'text, key: Optional[float]'\nApproval = 'text, key: Optional[float]'\nReply = 'text'";
    let agent = "[agents.writer]\ndescription = 'Answers.'\npublishes = 'Reply'\ncontext = 'none'";
    let model = Model::start();
    (Project::of(&format!("{types}\n{agent}\n{gate}\n")).with_model(&model), model)
}

/// A ticket for each word.
pub(crate) fn tickets(words: &str) -> String {
    words.split(' ').map(|word| format!("{}\n", json!({"text": format!("#{word}")}))).collect()
}

/// An envelope for each word. `ok..` is an approval, `a@c` has the correlation id `c`, and `a=1` the key 1.
pub(crate) fn envelopes(words: &str) -> String {
    let envelope = |word: &str| {
        let (word, cascade) = word.split_once('@').map_or((word, None), |(word, cascade)| (word, Some(cascade)));
        let (word, key) = word.split_once('=').map_or((word, None), |(word, key)| (word, key.parse::<u8>().ok()));
        let type_name = if word.starts_with("ok") { "Approval" } else { "Ticket" };
        let payload = json!({"text": format!("#{word}"), "key": key});
        format!("{}\n", json!({"type": type_name, "payload": payload, "correlation_id": cascade}))
    };
    words.split(' ').map(envelope).collect()
}

impl Project {
    /// Saves `input` as the file `name`, and gives the arguments that run it.
    pub(crate) fn prepare(&self, name: &str, input: &str) -> String {
        self.write(name, input);
        let envelopes = if input.contains("payload") { " --envelopes" } else { "" };
        format!("run {name} --model openai/m --store s.db{envelopes}")
    }

    pub(crate) fn run_file(&self, name: &str, input: &str) -> Ran {
        self.flock(&self.prepare(name, input), input)
    }

    pub(crate) fn run(&self, input: &str) -> Ran {
        self.run_file("in.jsonl", input)
    }
}

#[test]
fn a_record_is_known_by_its_content_and_occurrence() {
    let (project, model) = desk(ONE_BY_ONE);
    project.run(&tickets("a b a")).gives(&["1: #a", "2: #b", "3: #a"]);
    assert_eq!(model.take_requests(), ["#a", "#a", "#b"]);

    project.run(&tickets("new b a a a")).gives(&["1: #new", "2: #b", "3: #a", "4: #a", "5: #a"]);
    assert_eq!(model.take_requests(), ["#a", "#new"]);

    project.run(r##"{"text": "#k", "key": 2}"##).gives(&["1: #k"]);
    project.run("\n{ \"key\":2.0,\n  \"unknown\": 1, \"text\": \"#\\u006b\" }").gives(&["2: #k"]);
    project.run_file("in.csv", "Key;Text\n;#b\n2,0;#k").gives(&["2: #b", "3: #k"]);
    assert_eq!(model.take_requests(), ["#k"]);
}

#[test]
fn a_result_holds_for_one_definition_and_model() {
    let (mut project, model) = desk(ONE_BY_ONE);
    let input = tickets("a");
    project.flock("run --model invented --store s.db", &input).says(0, &["runs 1"]);
    project.run(&input).gives(&["1: #a"]);
    project.flock("run --model openai/other --store s.db", &input).gives(&["1: #a"]);
    assert_eq!(model.take_requests().len(), 2);

    for (old, new, requests) in [
        ("consumes = 'Ticket'", "# A comment\nconsumes = [\n  \"Ticket\",\n]\nretries = 2\ntimeout = '1m'", 0),
        ("Ticket = 'text, key:", "Ticket = 'text : str,key:", 0),
        ("Answers.", "Answers briefly.", 1),
        ("Reply = 'text'", "Reply = 'text: str | In German'", 1),
        ("context = 'none'", "context = 'past'", 1),
        ("retries = 2", "examples = [{ input.text = 'Hi', output.text = 'Hello' }]", 1),
        ("'Hello'", "'Hallo'", 1),
        ("input.text = 'Hi', output.text = 'Hallo'", "output.text = 'Hello', input = { text = 'Hi' }", 0),
        ("publishes = 'Reply'", "publishes = { type = 'Reply', where.text.not = 'x' }", 1),
        ("not = 'x'", "not = 'y'", 1),
        ("not = 'y'", "not = 'x'", 0),
    ] {
        project = project.edit(old, new);
        project.run(&input).gives(&["1: #a"]);
        assert_eq!(model.take_requests().len(), requests, "{new}");
    }
}

#[test]
fn a_filter_that_moves_to_another_gate_is_another_definition() {
    let filter = "where.text.not = '#a'";
    let before = format!("consumes = [{{ types = 'Ticket', {filter} }}, {{ types = 'Approval' }}]");
    let after = format!("consumes = [{{ types = 'Ticket' }}, {{ types = 'Approval', {filter} }}]");
    let (project, _model) = desk(&before);
    project.run(&envelopes("a b")).gives(&["2: #b"]);
    project.edit(&before, &after).run(&envelopes("a b")).gives(&["1: #a", "2: #b"]);
}

#[test]
fn an_output_names_its_own_line_in_a_shared_cascade() {
    let (project, _model) = desk(ONE_BY_ONE);
    project.flock("run --model openai/m --envelopes", envelopes("a@c b@c x@c")).gives(&["1: #a", "2: #b", "3: #x"]);
}

#[test]
fn a_cascade_that_has_lost_a_record_is_begun_anew() {
    let (project, model) = desk(ONE_BY_ONE);
    project.run(&envelopes("a@c b@c x@d")).gives(&["1: #a", "2: #b", "3: #x"]);
    model.take_requests();
    project.run(&envelopes("x@d a@c new@c b@c")).gives(&["1: #x", "2: #a", "3: #new", "4: #b"]);
    assert_eq!(model.take_requests(), ["#new"]);

    for requests in [&["#b", "#mended"][..], &[]] {
        let ran = project.run(&envelopes("mended@c b@c x@d"));
        ran.gives(&["1: #mended", "2: #b", "3: #x"]);
        assert_eq!(ran.outputs()[0]["correlation_id"], "c");
        assert_eq!(model.take_requests(), requests);
    }
    project.flock("status c --store s.db", "").says(0, &["Cascade c\n", "Cascade c@run2\n"]);
}

#[test]
fn a_later_turn_sees_the_earlier_ones_and_a_mended_line_does_not() {
    let (project, _model) = desk(ONE_BY_ONE);
    let project = project.edit("context = 'none'", "");
    project.run_file("-", &envelopes("a@chat")).gives(&["1: #a"]);
    project.run_file("-", &envelopes("b@chat")).gives(&["1: #a #b"]);
    project.run_file("-", &envelopes("b@chat")).gives(&["1: #a #b"]);

    project.run(&envelopes("typo@c")).gives(&["1: #typo"]);
    project.run(&envelopes("mended@c")).gives(&["1: #mended"]);
}

#[test]
fn only_the_batch_of_a_mended_or_removed_record_is_done_again() {
    let (project, model) = desk(BATCHED);
    project.run(&tickets("a b c d")).gives(&["1: #a #b", "3: #c #d"]);
    model.take_requests();
    project.run(&tickets("a x c d")).gives(&["1: #a #x", "3: #c #d"]);
    project.run(&tickets("a x d")).gives(&["1: #a #x", "3: #d"]);
    project.run(&tickets("d a x")).gives(&["1: #d", "2: #a #x"]);
    assert_eq!(model.take_requests(), ["#a #x", "#d"]);
}

#[test]
fn a_batch_of_batches_is_done_again_with_all_its_members() {
    let editor = "[agents.editor]\nconsumes = { types = ['Reply'], batch = { size = 2 } }\npublishes = 'Digest'";
    let (project, _model) = desk(&format!("{BATCHED}\n{editor}\ncontext = 'none'"));
    let project = project.edit("[types]", "[types]\nDigest = 'text'");
    project.run(&tickets("a b c d")).says(0, &["#a #b #c #d"]);
    for (words, text) in [("x b c d", "#b #c #d #x"), ("x b c y", "#b #c #x #y")] {
        project.run(&tickets(words)).says(0, &[text, "runs 3, outputs 1"]);
    }
}

#[test]
fn the_partner_of_a_mended_record_is_joined_again() {
    let (project, model) = desk(JOINED);
    project.run(&envelopes("a=1 b=2 ok2=2 ok1=1 c=3")).says(1, &["line 5: writer holds Ticket"]);
    model.take_requests();
    project.run(&envelopes("x=1 b=2 ok2=2 ok1=1 y=3 ok3=3")).gives(&["1: #ok1 #x", "2: #b #ok2", "5: #ok3 #y"]);
    assert_eq!(model.take_requests(), ["#ok1 #x", "#ok3 #y"]);
}

#[test]
fn a_join_meets_what_another_input_has_left_waiting() {
    let (project, model) = desk(JOINED);
    project.run_file("-", &envelopes("a=1 b=2")).says(1, &["lacks Approval"]);
    for _ in 0..2 {
        project.run_file("-", &envelopes("ok2=2 ok1=1")).gives(&["1: #b #ok2", "2: #a #ok1"]);
    }
    assert_eq!(model.take_requests().len(), 2);
}

#[test]
fn plain_records_that_have_paired_are_done_again_together() {
    let (project, _model) = desk("consumes = ['Ticket', 'Ticket']");
    project.run(&tickets("a b c d")).gives(&["1: #a #b", "3: #c #d"]);
    project.run(&tickets("a x c d")).gives(&["1: #a #x", "3: #c #d"]);
    project.run_file("one.jsonl", &tickets("y")).says(1, &["lacks Ticket"]);
    project.run_file("other.jsonl", &tickets("z")).gives(&["1: #y #z"]);
}

#[test]
fn all_collects_a_record_that_was_inserted() {
    let (project, _model) = desk("consumes = { types = ['Approval'], all = ['Ticket'] }");
    project.run(&envelopes("a@c ok@c")).gives(&["2: #a #ok"]);
    project.run(&envelopes("a@c b@c ok@c")).gives(&["3: #a #b #ok"]);
}

#[test]
fn an_answer_meets_the_mended_record_and_each_step_can_be_repeated() {
    for name in ["in.jsonl", "-"] {
        let (project, model) = desk(APPROVED);
        for waiting in ["typo@c", "a@c", "b@d"] {
            project.run_file(name, &envelopes(waiting)).says(1, &["line 1: writer holds Ticket"]);
        }
        for _ in 0..2 {
            project.run_file(name, &envelopes("ok2@d ok1@c")).gives(&["1: #b #ok2", "2: #a #ok1"]);
        }
        project.run_file(name, &envelopes("a@c")).gives(&["1: #a #ok1"]);
        assert_eq!(model.take_requests().len(), 2);
    }
}

#[test]
fn an_answer_goes_to_another_model_s_work_only_by_its_id() {
    let (project, _model) = desk(APPROVED);
    project.flock("run --model invented --store s.db", envelopes("a@c")).says(1, &["lacks Approval"]);
    project.run(&envelopes("ok@c")).says(1, &["line 1: the cascade c was begun with another definition or model"]);

    let status = project.flock("status c --store s.db", "");
    let reply = json!({"type": "Approval", "payload": {"text": "#ok"}, "reply_to": status.ids_of("Ticket")[0]});
    project.run(&reply.to_string()).gives(&["1: #a #ok"]);
}

#[test]
fn an_output_that_cannot_be_made_again_is_not_passed_off_as_current() {
    let (project, _model) = desk("consumes = ['Ticket', 'Approval', 'Approval']");
    project.run_file("tickets.jsonl", &envelopes("a@c")).says(1, &["lacks 2 Approval"]);
    project.run(&envelopes("ok1@c ok2@c")).gives(&["1: #a #ok1 #ok2"]);
    let ran = project.run(&envelopes("ok1@c"));
    ran.says(1, &["line 1: its stored output also comes of a record that has left the input"]);
    assert_eq!(ran.texts(), NOTHING);
}

#[test]
fn what_was_pruned_is_done_again() {
    let (project, _model) = desk(BATCHED);
    project.run(&tickets("a b")).gives(&["1: #a #b"]);
    project.flock("prune --older-than 0s --store s.db", "").says(0, &["removed: 2"]);
    project.run(&tickets("a b")).says(0, &["runs 1", "#a #b"]);
}

/// The oracle is the input itself: each of its records is in exactly one output, and nothing else is.
#[test]
fn after_any_edits_the_outputs_cover_the_input_once() {
    for (seed, gate) in (0..).zip([ONE_BY_ONE, BATCHED, JOINED, APPROVED]) {
        let (project, _model) = desk(gate);
        let mut random = fastrand::Rng::with_seed(seed);
        let mut versions = [Some(0); 6];
        for _ in 0..8 {
            versions[random.usize(..6)] = random.bool().then(|| random.u8(..3));
            let records = versions.iter().enumerate().filter_map(|(key, version)| Some((key, (*version)?)));
            let records = records.flat_map(|(key, version)| match gate {
                JOINED => vec![format!("t{key}v{version}={key}"), format!("ok{key}={key}")],
                APPROVED => vec![format!("t{key}v{version}@c{key}"), format!("ok{key}@c{key}")],
                _ => vec![format!("t{key}v{version}@c{}", key % 4)],
            });
            let mut records = Vec::from_iter(records);
            random.shuffle(&mut records);
            let words = records.iter().map(|record| format!("#{}", record.split(['=', '@']).next().unwrap()));
            let mut words = Vec::from_iter(words);

            let ran = project.run(&envelopes(&records.join(" ")));
            let mut covered = Vec::new();
            for (output, line) in ran.outputs().iter().zip(ran.lines()) {
                let text = output["payload"]["text"].as_str().unwrap();
                assert!(text.contains(&words[line as usize - 1]), "{records:?} {ran:#?}");
                covered.extend(text.split(' ').map(str::to_owned));
            }
            covered.sort();
            words.sort();
            assert_eq!((ran.code, covered), (0, words), "{gate} {ran:#?}");
        }
    }
}

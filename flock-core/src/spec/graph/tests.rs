//! The Mermaid and DOT text of small graphs.

use std::time::Duration;

use super::Graph;
use crate::spec::wiring::fixtures::{agent, all, body, calling, gate, inner, on, output, slot, step, workflow};
use crate::spec::{
    AgentSpec, Amount, BatchSpec, GateSpec, OutputSpec, Pairing, SlotSpec, Take, Tenancy, VisibilitySpec, Window,
};

fn newsroom() -> Graph {
    let ideas = OutputSpec {
        amount: Amount::FanOut { min: 0, max: 5 },
        visibility: VisibilitySpec::Private(&["editor"]),
        ..output("Idea")
    };
    let agents = [
        agent("scout", &[gate(&[SlotSpec { filtered: true, ..slot("Brief") }])], &[ideas]),
        agent("editor", &[gate(&[slot("Brief"), all("Idea")])], &[output("Issue")]),
    ];
    Graph::new(&agents, Some(&workflow(&["Brief"], &["Issue"])))
}

#[test]
fn mermaid_shows_types_agents_and_conditions() {
    let expected = r#"flowchart LR
    n0(["Brief<br>input"]):::boundary
    n1(["Issue<br>output"]):::boundary
    n2["scout"]
    n3(["Idea"])
    n4["editor"]
    n0 -.->|"filtered"| n2
    n2 -.->|"fan out 0 to 5<br>release, private to editor"| n3
    n0 -->|"with Idea"| n4
    n3 -->|"all<br>with Brief"| n4
    n4 --> n1
    classDef boundary stroke-width:3px
"#;
    assert_eq!(newsroom().to_mermaid(), expected);
}

#[test]
fn dot_shows_types_agents_and_conditions() {
    let expected = r#"digraph "Test" {
    rankdir=LR
    n0 [label="Brief\ninput", shape=ellipse, penwidth=3]
    n1 [label="Issue\noutput", shape=ellipse, penwidth=3]
    n2 [label="scout", shape=box]
    n3 [label="Idea", shape=ellipse]
    n4 [label="editor", shape=box]
    n0 -> n2 [label="filtered", style=dashed]
    n2 -> n3 [label="fan out 0 to 5\nrelease, private to editor", style=dashed]
    n0 -> n4 [label="with Idea"]
    n3 -> n4 [label="all\nwith Brief"]
    n4 -> n1
}
"#;
    assert_eq!(newsroom().to_dot(), expected);
}

#[test]
fn every_option_has_its_words() {
    let hour = Duration::from_secs(3600);
    let gates = [
        GateSpec { pairing: Pairing::Join(Window::Time(hour)), ..gate(&[slot("A"), slot("B")]) },
        GateSpec { batch: Some(BatchSpec { size: Some(25), timeout: Some(hour) }), from: &["x", "y"], ..on("C") },
        GateSpec {
            pairing: Pairing::Global,
            tags: &["hot"],
            ..gate(&[SlotSpec { take: Take::Count(3), ..slot("D") }])
        },
    ];
    let outputs = [
        OutputSpec {
            amount: Amount::Optional,
            tags: &["new"],
            topic: crate::spec::Topic::Fixed(Some("news")),
            ..output("E")
        },
        OutputSpec {
            amount: Amount::FanOut { min: 1, max: usize::MAX },
            visibility: VisibilitySpec::After(hour, &VisibilitySpec::Tenant("acme")),
            ..output("F")
        },
    ];
    let agent = AgentSpec { labels: &["pii"], tenancy: Tenancy::Each, ..agent("desk", &gates, &outputs) };
    let graph = Graph::new(&[agent], None);
    assert_eq!(graph.nodes[0].lines, ["desk", "labels pii", "per tenant"]);
    assert_eq!(
        graph.edges.iter().map(|edge| edge.lines.join("; ")).collect::<Vec<_>>(),
        [
            "gate 1; with B; join within 1h",
            "gate 1; with A; join within 1h",
            "gate 2; batch of 25 or after 1h; from x or y",
            "gate 3; 3 at a time; across cascades; tagged hot",
            "optional; tagged new; topic news",
            "fan out 1 or more; release, after 1h, for tenant acme",
        ]
    );
}

#[test]
fn a_name_stays_text() {
    let graph = Graph::new(&[step("end", "<b>\"x\"]\\N&lt;", "_direction LR_")], None);
    let mermaid = graph.to_mermaid();
    let dot = graph.to_dot();
    assert!(mermaid.contains(r#"n0["end"]"#), "{mermaid}");
    assert!(mermaid.contains(r##"n1(["#60;b#62;#34;x#34;#93;#92;N#38;lt#59;"])"##), "{mermaid}");
    assert!(mermaid.contains(r##"n2(["#95;direction#32;LR_"])"##), "{mermaid}");
    assert!(dot.contains(r#"n1 [label="<b>\"x\"]\\N&amp;lt;", "#), "{dot}");
}

/// `p` has a workflow as its body, in which `m` calls another.
fn nested() -> Graph {
    let releasing = agent("c", &[on("C")], &[OutputSpec { visibility: VisibilitySpec::Public, ..output("D") }]);
    let middle = calling(inner(&["C"], &["D"], &[releasing]), step("m", "A", "B"));
    let parent = AgentSpec { delegates: true, ..body(inner(&["A"], &["B"], &[middle]), step("p", "A", "B")) };
    Graph::new(&[parent], None)
}

#[test]
fn mermaid_has_a_subgraph_for_each_use_of_a_workflow() {
    let expected = r#"flowchart LR
    n0["p<br>delegates"]
    n1(["A"])
    n2(["B"])
    subgraph s0["Inner, the body of p"]
        n3(["A<br>input"]):::boundary
        n4(["B<br>output"]):::boundary
        n5["p#47;m"]
        subgraph s1["Inner, called by p#47;m"]
            n6(["C<br>input"]):::boundary
            n7(["D<br>output"]):::boundary
            n8["p#47;m#47;Inner#47;c"]
        end
    end
    n1 --> n0
    n0 --> n2
    n0 -->|"gives"| n3
    n4 -->|"returns"| n0
    n3 --> n5
    n5 --> n4
    n5 -.->|"gives"| n6
    n7 -.->|"returns"| n5
    n6 --> n8
    n8 -->|"release, public"| n7
    classDef boundary stroke-width:3px
"#;
    assert_eq!(nested().to_mermaid(), expected);
}

#[test]
fn dot_has_a_cluster_for_each_use_of_a_workflow() {
    let expected = r#"
    subgraph cluster0 {
        label="Inner, the body of p"
        n3 [label="A\ninput", shape=ellipse, penwidth=3]
        n4 [label="B\noutput", shape=ellipse, penwidth=3]
        n5 [label="p/m", shape=box]
        subgraph cluster1 {
            label="Inner, called by p/m"
            n6 [label="C\ninput", shape=ellipse, penwidth=3]
            n7 [label="D\noutput", shape=ellipse, penwidth=3]
            n8 [label="p/m/Inner/c", shape=box]
        }
    }
    n1 -> n0
"#;
    assert!(nested().to_dot().contains(expected), "{}", nested().to_dot());
}

#[test]
fn an_inner_release_is_listed_under_its_path() {
    assert_eq!(nested().releases(), ["p/m/Inner/c releases D: public"]);
}

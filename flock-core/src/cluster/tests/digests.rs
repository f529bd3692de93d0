//! The digests of a wiring. With other ones, a flock would refuse the unfinished work of its own task queue.

use super::{every_kind_of_gate, layout, limits};

#[test]
fn the_digests_of_a_wiring_never_change() {
    for (is_isolated, wiring) in [(false, "59a8cd2a98450728"), (true, "67d848cbeb0dbbe3")] {
        let layout = layout(&every_kind_of_gate(), limits(is_isolated));
        assert_eq!(layout.wiring_digest(), wiring, "{}", layout.plan.wiring_text());
        assert_eq!(layout.paths_digest, "745b61193ade3733", "{}", layout.plan.routes_text());
    }
}

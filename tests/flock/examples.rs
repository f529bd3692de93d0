//! Runs the examples, each of which asserts its own result.

macro_rules! examples {
    ($($name:ident = $path:literal,)*) => {$(
        #[path = $path]
        mod $name;

        #[test]
        fn $name() -> flock::Result<()> {
            $name::main()
        }
    )*};
}

examples! {
    batching = "../../examples/batching.rs",
    controller = "../../examples/controller.rs",
    fan_out_gather = "../../examples/fan_out_gather.rs",
    feedback_monitor = "../../examples/feedback_monitor.rs",
    hospital = "../../examples/hospital.rs",
    human_approval = "../../examples/human_approval.rs",
    orders_shipments = "../../examples/orders_shipments.rs",
    parallel_join = "../../examples/parallel_join.rs",
    pipeline = "../../examples/pipeline.rs",
    tenants = "../../examples/tenants.rs",
    writer_critic = "../../examples/writer_critic.rs",
}

//! What a person has said of one thing never counts for another.

use super::*;

#[flock_type]
struct Claim(Vec<usize>);

#[flock_type]
struct Proposal(usize);

#[flock_type]
struct SignOff;

#[flock_type]
struct Checked;

#[flock_type]
struct Refund(usize);

/// It offers more each time.
#[agent(consumes(Claim), publishes(Proposal, fan_out = 1..))]
async fn support(claim: &Claim, log: State<Log>) -> Vec<Proposal> {
    let factor = log.add("support");
    claim.0.iter().map(|cents| Proposal(factor * cents)).collect()
}

#[agent(consumes(Proposal, SignOff), publishes(Refund))]
async fn cashier(proposal: &Proposal, _: &SignOff) -> Refund {
    Refund(proposal.0)
}

#[agent(consumes(Refund))]
async fn bookkeeper(_: &Refund) {}

fn office() -> FlockBuilder {
    Flock::builder().agent(support).agent(bookkeeper).state(Log::default())
}

async fn refunds(flock: &Flock, cascade: &CorrelationId) -> Vec<usize> {
    settled::<Refund>(flock, cascade).await.iter().map(|refund| refund.0).collect()
}

async fn left_out(flock: &Flock, cascade: &CorrelationId) -> usize {
    flock.status(cascade).await.unwrap().rerun_of().unwrap().left_out().len()
}

#[tokio::test(start_paused = true)]
async fn a_sign_off_is_awaited_anew_and_so_is_a_second_click() {
    let flock = office().agent(cashier).build().await.unwrap();
    say(&flock, Claim(vec![10])).await;
    say(&flock, SignOff).await;
    say(&flock, SignOff).await;

    for rerun in [flock.rerun("c").from(support), flock.rerun("c")] {
        let again = rerun.await.unwrap();
        assert_eq!(
            sentences(flock.wait(&again).await.unwrap().waiting()),
            ["cashier holds Proposal and lacks SignOff"]
        );
        assert_eq!(left_out(&flock, &again).await, 2);
        flock.publish(SignOff).correlation_id(&again).await.unwrap();
        assert_eq!(refunds(&flock, &again).await, [settled::<Proposal>(&flock, &again).await[0].0]);
    }

    let again = flock.rerun("c").from(bookkeeper).await.unwrap();
    assert_eq!((refunds(&flock, &again).await, left_out(&flock, &again).await), (vec![10], 0));
    assert_eq!(executed(&flock, &again).await, ["bookkeeper"]);
}

#[tokio::test(start_paused = true)]
async fn of_two_replies_only_that_to_the_replaced_proposal_is_left_out() {
    let flock = office().agent(cashier).build().await.unwrap();
    say(&flock, Claim(vec![10, 20])).await;
    let proposals = settled::<Proposal>(&flock, "c").await;
    for proposal in &proposals {
        flock.publish(SignOff).reply_to(proposal.id()).await.unwrap();
        flock.wait("c").await.unwrap();
    }
    let again = flock.rerun("c").replace(proposals[0].id(), Proposal(9000)).await.unwrap();
    assert_eq!((refunds(&flock, &again).await, left_out(&flock, &again).await), (vec![20], 1));
}

#[tokio::test(start_paused = true)]
async fn a_reply_to_something_reused_does_not_sign_off_what_is_made_anew_of_that() {
    let flock = office().agent(cashier).build().await.unwrap();
    let claim = say(&flock, Claim(vec![10])).await;
    flock.publish(SignOff).reply_to(claim.id()).await.unwrap();
    assert_eq!(refunds(&flock, &"c".into()).await, [10]);
    let again = flock.rerun("c").from(support).await.unwrap();
    assert_eq!(refunds(&flock, &again).await, [0; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_sign_off_that_reaches_its_gate_by_way_of_an_agent_is_awaited_anew() {
    #[agent(consumes(SignOff), publishes(Checked))]
    async fn notary(_: &SignOff) -> Checked {
        Checked
    }

    #[agent(consumes(Proposal, Checked), publishes(Refund))]
    async fn careful_cashier(proposal: &Proposal, _: &Checked) -> Refund {
        Refund(proposal.0)
    }

    let flock = office().agent(notary).agent(careful_cashier).build().await.unwrap();
    say(&flock, Claim(vec![10])).await;
    say(&flock, SignOff).await;
    assert_eq!(refunds(&flock, &"c".into()).await, [10]);
    let again = flock.rerun("c").from(support).await.unwrap();
    assert_eq!((refunds(&flock, &again).await, left_out(&flock, &again).await), (vec![], 1));
}

#[tokio::test(start_paused = true)]
async fn a_later_request_is_no_sign_off_and_nor_is_what_came_before_the_proposal() {
    let flock = office().agent(cashier).build().await.unwrap();
    say(&flock, Claim(vec![10])).await;
    say(&flock, SignOff).await;
    say(&flock, Claim(vec![100])).await;
    let again = flock.rerun("c").from(support).await.unwrap();
    let proposals = async || Vec::from_iter(settled::<Proposal>(&flock, &again).await.iter().map(|it| it.0));
    assert_eq!(proposals().await, [30], "the second claim waits for the first one's sign-off");
    flock.publish(SignOff).correlation_id(&again).await.unwrap();
    tokio::time::sleep(HOUR).await;
    assert_eq!(flock.get_in_cascade::<Claim>(&again).await.unwrap().len(), 2);
    assert_eq!((proposals().await, refunds(&flock, &again).await), (vec![30, 400], vec![30]));

    let flock = office().agent(cashier).build().await.unwrap();
    say(&flock, SignOff).await;
    say(&flock, Claim(vec![10])).await;
    let again = flock.rerun("c").from(support).await.unwrap();
    assert_eq!(refunds(&flock, &again).await, [20]);
}

#[tokio::test(start_paused = true)]
async fn the_sign_off_of_a_replaced_publish_is_awaited_anew_unless_it_is_given_too() {
    let flock = Flock::builder().agent(cashier).build().await.unwrap();
    let proposal = say(&flock, Proposal(10)).await;
    let sign_off = say(&flock, SignOff).await;
    let rerun = || flock.rerun("c").replace(proposal.id(), Proposal(9000));
    assert_eq!(refunds(&flock, &rerun().await.unwrap()).await, [0; 0]);
    assert_eq!(refunds(&flock, &rerun().replace(sign_off.id(), SignOff).await.unwrap()).await, [9000]);
}

#[agent(consumes(Claim), publishes(Refund), asks(Proposal -> SignOff))]
async fn settle(claim: &Claim, ctx: Ctx) -> flock::Result<Refund> {
    let so_far = ctx.get("paid").await?.unwrap_or(0);
    ctx.ask(Proposal(claim.0[0])).await?;
    ctx.set("paid", &(so_far + claim.0[0]))?;
    Ok(Refund(so_far + claim.0[0]))
}

async fn sign_off_in(flock: &Flock, cascade: &CorrelationId) {
    flock.wait(cascade).await.unwrap();
    let [question] = flock.inbox().await.unwrap().try_into().unwrap();
    assert_eq!(question.correlation_id(), cascade);
    flock.answer(question.id(), SignOff).by("ada").await.unwrap();
    flock.wait(cascade).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_run_that_executes_asks_anew_and_the_next_turn_waits_for_the_answer() {
    let flock = Flock::builder().agent(settle).agent(bookkeeper).build().await.unwrap();
    for cents in [10, 5] {
        say(&flock, Claim(vec![cents])).await;
        sign_off_in(&flock, &"c".into()).await;
    }

    let again = flock.rerun("c").from(bookkeeper).await.unwrap();
    assert_eq!(executed(&flock, &again).await, ["bookkeeper"; 2]);
    assert!(flock.inbox().await.unwrap().is_empty());
    let types =
        async |cascade| Vec::from_iter(artifacts(&flock, cascade).await.iter().map(|it| it.type_name().to_owned()));
    assert_eq!(types(again).await, types("c".into()).await);

    let again = flock.rerun("c").from(settle).await.unwrap();
    let status = flock.status(&again).await.unwrap();
    assert_eq!((status.state(), status.rerun_of().unwrap().publishes_left()), (CascadeState::Waiting, 1));
    sign_off_in(&flock, &again).await;
    sign_off_in(&flock, &again).await;
    assert_eq!(refunds(&flock, &again).await, [10, 15]);
    assert_eq!(flock.status(&again).await.unwrap().state(), CascadeState::Completed);
}

#[tokio::test(start_paused = true)]
async fn no_click_counts_for_a_proposal_that_is_made_anew_only_because_of_what_the_rerun_has_set() {
    /// Only the second time does it set the limit, so nothing in the old cascade tells that `offer` follows from it.
    #[agent(consumes(Ticket))]
    async fn manager(_: &Ticket, ctx: Ctx, log: State<Log>) -> flock::Result<()> {
        if log.add("manager") > 1 { ctx.set("limit", &9000) } else { Ok(()) }
    }

    #[agent(consumes(Claim), publishes(Proposal))]
    async fn offer(_: &Claim, ctx: Ctx) -> flock::Result<Proposal> {
        Ok(Proposal(ctx.get("limit").await?.unwrap_or(10)))
    }

    let flock =
        Flock::builder().agent(manager).agent(offer).agent(cashier).state(Log::default()).build().await.unwrap();
    say(&flock, Ticket("t".into())).await;
    say(&flock, Claim(Vec::new())).await;
    say(&flock, SignOff).await;
    say(&flock, SignOff).await;
    let again = flock.rerun("c").from(manager).await.unwrap();
    assert_eq!(settled::<Proposal>(&flock, &again).await[0].0, 9000);
    assert_eq!(refunds(&flock, &again).await, [0; 0]);

    let proposal = settled::<Proposal>(&flock, "c").await.remove(0);
    let again = flock.rerun("c").from(manager).replace(proposal.id(), Proposal(1)).await.unwrap();
    assert!(flock.wait(&again).await.unwrap_err().to_string().contains("cannot be replaced"));
}

#[tokio::test(start_paused = true)]
async fn a_tool_call_is_approved_anew_or_not_made_at_all() {
    /// Pays.
    #[flock_tool(approval)]
    async fn pay(log: State<Log>) -> usize {
        log.add("pay")
    }

    async fn call_tool(request: EngineRequest) -> Result<EngineReply, flock::BoxError> {
        request.tools().await?[0].call(request.ctx(), serde_json::json!({})).await?;
        Ok(EngineReply::new().with(Refund(1)))
    }

    #[agent(consumes(Claim), publishes(Refund), tools(pay), engine = call_tool)]
    struct Teller;

    let log = Log::default();
    let flock = Flock::builder().agent(Teller).agent(bookkeeper).state(log.clone()).build().await.unwrap();
    let approve = async || {
        flock.run_until_idle().await.unwrap();
        let [call] = flock.inbox().await.unwrap().try_into().unwrap();
        flock.answer(call.id(), flock::Approval::granted()).await.unwrap();
        flock.run_until_idle().await.unwrap();
    };
    say(&flock, Claim(Vec::new())).await;
    approve().await;

    let again = flock.rerun("c").from(bookkeeper).await.unwrap();
    assert_eq!((refunds(&flock, &again).await, log.count("pay")), (vec![1], 1));
    let again = flock.rerun("c").from(Teller).await.unwrap();
    assert_eq!((refunds(&flock, &again).await, log.count("pay")), (vec![], 1));
    approve().await;
    assert_eq!((refunds(&flock, &again).await, log.count("pay")), (vec![1], 2));
}

#[tokio::test(start_paused = true)]
async fn a_later_sign_off_does_not_take_the_place_of_one_that_is_left_out() {
    let flock = Flock::builder().agent(cashier).build().await.unwrap();
    for cents in [10, 20] {
        say(&flock, Proposal(cents)).await;
        say(&flock, SignOff).await;
    }
    let first = settled::<Proposal>(&flock, "c").await.remove(0);
    let again = flock.rerun("c").replace(first.id(), Proposal(9000)).await.unwrap();
    assert_eq!((refunds(&flock, &again).await, left_out(&flock, &again).await), (vec![], 2));
}

#[tokio::test(start_paused = true)]
async fn a_sign_off_that_meets_its_proposal_through_a_read_is_awaited_anew() {
    #[agent(consumes(SignOff), publishes(Checked))]
    async fn notary(_: &SignOff) -> Checked {
        Checked
    }

    #[agent(consumes(SignOff), publishes(Refund))]
    struct Teller;

    #[agent(consumes(Checked), publishes(Refund))]
    async fn searcher(_: &Checked, ctx: Ctx) -> flock::Result<Refund> {
        let found = ctx.query(Query::new().of::<Proposal>().correlation_id(ctx.correlation_id())).await?;
        Ok(Refund(found[0].parse::<Proposal>()?.0))
    }

    async fn pays_from_context(request: EngineRequest) -> Result<EngineReply, flock::BoxError> {
        let proposal = request.context().await?.iter().find_map(AnyArtifact::downcast::<Proposal>);
        Ok(EngineReply::new().with(Refund(proposal.unwrap().0)))
    }

    for builder in [office().agent(Teller).engine(pays_from_context), office().agent(notary).agent(searcher)] {
        let flock = builder.build().await.unwrap();
        say(&flock, Claim(vec![10])).await;
        say(&flock, SignOff).await;
        let again = flock.rerun("c").from(support).await.unwrap();
        assert_eq!((refunds(&flock, &again).await, left_out(&flock, &again).await), (vec![], 1));
        let again = flock.rerun("c").from(bookkeeper).await.unwrap();
        assert_eq!(refunds(&flock, &again).await, [10]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_next_turn_waits_for_a_question_that_had_expired_and_comes_when_that_expires_again() {
    #[agent(consumes(Claim), publishes(Refund), asks(Proposal -> SignOff))]
    async fn impatient(claim: &Claim, ctx: Ctx) -> flock::Result<Refund> {
        ctx.ask(Proposal(claim.0[0])).within(HOUR).await?;
        Ok(Refund(claim.0[0]))
    }

    let flock = Flock::builder().agent(impatient).build().await.unwrap();
    for cents in [10, 5] {
        say(&flock, Claim(vec![cents])).await;
        tokio::time::sleep(2 * HOUR).await;
    }
    let again = flock.rerun("c").await.unwrap();
    for claims in [1, 2] {
        tokio::time::sleep(3 * HOUR / 4).await;
        assert_eq!(flock.get_in_cascade::<Claim>(&again).await.unwrap().len(), claims);
    }
}

#[tokio::test(start_paused = true)]
async fn the_flock_is_not_idle_between_an_answer_and_the_next_turn() {
    let flock = Flock::builder().agent(settle).build().await.unwrap();
    for cents in [10, 5] {
        say(&flock, Claim(vec![cents])).await;
        sign_off_in(&flock, &"c".into()).await;
    }
    let again = flock.rerun("c").await.unwrap();
    for _ in 0..2 {
        flock.answer(flock.inbox().await.unwrap()[0].id(), SignOff).await.unwrap();
        flock.run_until_idle().await.unwrap();
    }
    assert_eq!(flock.get_in_cascade::<Refund>(&again).await.unwrap().len(), 2);
}

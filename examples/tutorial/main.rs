//! The finished program of `docs/tutorial.md`, which settles expense claims. It needs no model.
//!
//! ```text
//! cargo run --features sqlite,server --example tutorial -- submit bob "Laptop for the lab" 450
//! cargo run --features sqlite,server --example tutorial -- approve    # or `reject`, `list`, `evaluate`
//! cargo run --features sqlite,server --example tutorial -- serve 127.0.0.1:8344
//! rm expenses.db*                                                     # to begin anew
//! ```

use flock::BoxError;
use flock::prelude::*;

/// Money that an employee has spent and wants back.
#[flock_type]
struct Claim {
    employee: String,
    /// What the money was for.
    purpose: String,
    #[flock(range(min = 1))]
    euros: u32,
}

fn claim(employee: &str, purpose: &str, euros: u32) -> Claim {
    Claim { employee: employee.into(), purpose: purpose.into(), euros }
}

/// The most that an employee may spend without asking.
#[flock_type]
struct Limit {
    euros: u32,
}

/// What kind of expense a claim is for.
#[flock_type]
#[derive(PartialEq)]
enum Category {
    Travel,
    Meals,
    Equipment,
    /// Anything that is not for work.
    Personal,
}

#[flock_type]
#[derive(PartialEq)]
enum Verdict {
    Pay(u32),
    Refuse(String),
}

/// A claim that is over the employee's limit.
#[flock_type]
struct Request {
    summary: String,
}

/// What the manager says.
#[flock_type]
struct Answer {
    is_approved: bool,
}

#[agent(consumes(Claim), publishes(Limit), retries = 2, timeout = "5s")]
async fn look_up(claim: &Claim) -> Result<Limit, BoxError> {
    match claim.employee.as_str() {
        "ada" => Ok(Limit { euros: 500 }),
        "bob" => Ok(Limit { euros: 100 }),
        name => Err(format!("{name} is not in the directory").into()),
    }
}

/// Sorts expense claims for a company's accounts.
#[agent(consumes(Claim), publishes(Category))]
struct Classifier;

#[agent(consumes(Claim, Limit, Category), publishes(Verdict), asks(Request -> Answer))]
async fn decide(claim: &Claim, limit: &Limit, category: &Category, ctx: Ctx) -> flock::Result<Verdict> {
    if *category == Category::Personal {
        return Ok(Verdict::Refuse("it is not for work".into()));
    }
    if claim.euros > limit.euros {
        let summary = format!("{} claims {} euros: {}", claim.employee, claim.euros, claim.purpose);
        let answer = ctx.ask(Request { summary }).await?;
        if !answer.is_approved {
            return Ok(Verdict::Refuse("the manager said no".into()));
        }
    }
    Ok(Verdict::Pay(claim.euros))
}

#[workflow(inputs(Claim), agents(look_up, Classifier, decide), outputs(Verdict))]
struct Expenses;

async fn stand_in(request: EngineRequest) -> flock::Result<EngineReply> {
    let purpose = request.input::<Claim>()?.purpose.to_lowercase();
    let category = match purpose.split_whitespace().next() {
        Some("train" | "flight" | "hotel") => Category::Travel,
        Some("lunch" | "dinner") => Category::Meals,
        Some("laptop" | "monitor") => Category::Equipment,
        _ => Category::Personal,
    };
    Ok(EngineReply::new().with(category))
}

fn model() -> impl flock::Engine {
    stand_in
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let store = flock::stores::Sqlite::open("expenses.db").await?;
    let flock = Expenses::builder().engine(model()).store(store).build().await?;
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    command(&flock, &args).await?;
    flock.shutdown().await?;
    Ok(())
}

async fn command(flock: &Flock<Expenses>, args: &[&str]) -> Result<(), BoxError> {
    match args {
        ["submit", employee, purpose, euros] => submit(flock, claim(employee, purpose, euros.parse()?)).await,
        ["list"] => list(flock).await,
        ["approve"] => answer(flock, true).await,
        ["reject"] => answer(flock, false).await,
        ["evaluate"] => evaluate(flock).await,
        ["serve", address] => Ok(flock::server::Server::new(flock.clone()).bind(address).run().await?),
        _ => Err("the commands are: submit EMPLOYEE PURPOSE EUROS, list, approve, reject, evaluate, serve ADDR".into()),
    }
}

async fn submit(flock: &Flock<Expenses>, claim: Claim) -> Result<(), BoxError> {
    flock.publish(claim).await?;
    println!("Submitted.");
    Ok(())
}

async fn list(flock: &Flock<Expenses>) -> Result<(), BoxError> {
    flock.run_until_idle().await?;
    for claim in flock.get_by_type::<Claim>().await? {
        let cascade = claim.correlation_id();
        match flock.get_in_cascade::<Verdict>(cascade).await?.pop() {
            Some(verdict) => println!("{}: {:?}", claim.purpose, *verdict),
            None => println!("{}: {:?}", claim.purpose, flock.status(cascade).await?.state()),
        }
    }
    Ok(())
}

async fn answer(flock: &Flock<Expenses>, is_approved: bool) -> Result<(), BoxError> {
    let inbox = flock.inbox().await?;
    let question = inbox.first().ok_or("nothing waits for an answer")?;
    flock.answer(question.id(), Answer { is_approved }).by("the manager").await?;
    println!("Answered: {}", question.subject().parse::<Request>()?.summary);
    Ok(())
}

async fn evaluate(flock: &Flock<Expenses>) -> Result<(), BoxError> {
    let cases = flock::eval::Dataset::from_iter([
        (claim("ada", "Flight to Oslo", 240), Category::Travel),
        (claim("ada", "Taxi to the airport", 45), Category::Travel),
        (claim("bob", "Dinner with a client", 90), Category::Meals),
        (claim("bob", "Monitor for my desk", 180), Category::Equipment),
        (claim("bob", "Birthday present for my son", 25), Category::Personal),
    ]);
    println!("{}", flock.evaluate(Classifier, &cases).await?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use flock::testing::Scripted;

    use super::*;

    #[tokio::test]
    async fn a_personal_expense_is_refused() -> flock::Result<()> {
        let model = Scripted::new().reply(Classifier, Category::Personal);
        let flock = Expenses::builder().engine(model).build().await?;
        let verdict: Verdict = flock.call(claim("ada", "Flight to the beach", 200)).await?;
        assert_eq!(verdict, Verdict::Refuse("it is not for work".into()));
        Ok(())
    }

    #[tokio::test]
    async fn nothing_is_paid_while_the_model_is_down() -> flock::Result<()> {
        let model = Scripted::new().fail(Classifier, "the model is down");
        let flock = Expenses::builder().engine(model).build().await?;
        let error = flock.call::<Verdict>(claim("ada", "Train to Lyon", 80)).await.unwrap_err();
        assert_eq!(error.to_string(), "classifier failed: the model is down");
        assert!(flock.get_by_type::<Verdict>().await?.is_empty());
        Ok(())
    }
}

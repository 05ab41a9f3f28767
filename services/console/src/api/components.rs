//! A component: how it stands for the caller, and a failure of it that is made on purpose.

use thymus_api::chaos::{Report, RestoreComponent, SimulateFailure, Stopped};
use thymus_api::fleet::{CheckComponent, Component, Events, Health, ListEvents, ShowHealth};
use thymus_api::{Answer, Routes};
use thymus_breaker::Mode;
use thymus_coordination::Name;
use thymus_core::{nearest, now};
use thymus_fleet::chaos::SIMULATION;
use thymus_messages::ErrorCode;
use thymus_runtime::Problem;

use super::Call;
use crate::Console;
use crate::feeds::NEXT_STATS;

pub(super) fn routes(routes: Routes<Call>) -> Routes<Call> {
    routes
        .on(health)
        .on(events)
        .on(check)
        .on(simulate)
        .on(restore)
}

async fn health(call: Call, request: ShowHealth) -> Answer<Health> {
    let agent = call.caller.agent(request.query.agent);
    Ok(call.console.health(agent.as_deref()))
}

async fn events(call: Call, request: ListEvents) -> Answer<Events> {
    let agent = call.caller.agent(request.query.agent);
    Ok(call.console.events(agent.as_deref()))
}

async fn check(call: Call, CheckComponent { name, query }: CheckComponent) -> Answer<Component> {
    let agent = call.caller.agent(query.agent);
    call.console.component(&name, agent.as_deref(), now())
}

/// Refuses a name that no component has, and passes any other on to the chaos injector.
async fn simulate(call: Call, request: SimulateFailure) -> Answer<Report> {
    let (console, name) = (&call.console, &request.name);
    call.caller.check_component(name)?;
    let is_known = || console.component(name, None, now()).map(|view| view.known);
    if !is_known()? {
        tokio::time::sleep(NEXT_STATS).await;
    }
    if !is_known()? {
        let known = console.component_names(now());
        let fix = nearest(name, &Vec::from_iter(known.iter().map(String::as_str)))
            .map_or("see `thymus breaker list`".to_owned(), |meant| {
                format!("did you mean {meant}?")
            });
        return Err(Problem::new(
            ErrorCode::NotFound,
            format!("no component of that name is configured or in use; {fix}"),
        ));
    }
    let report = call.client().call(&request).await?;
    let _ = console.leases.log.sync().await;
    Ok(report)
}

/// Passes the call on to the chaos injector, and closes a breaker that the simulation has tripped.
async fn restore(call: Call, request: RestoreComponent) -> Answer<Stopped> {
    let (console, name, client) = (&call.console, &request.name, call.client());
    console.component(name, None, now())?;
    let answer = client.call(&request).await?;
    let _ = tokio::join!(console.leases.log.sync(), console.breakers.sync());
    if console.is_simulation_s_trip(name, !answer.stopped.is_empty()) {
        let reason = "the simulated failure is over";
        client.close_breaker(name, reason).await?;
        let _ = console.breakers.sync().await;
    }
    Ok(answer)
}

impl Console {
    /// A breaker that a person or a real failure has opened is left so. With no alert, single
    /// replicas may have tripped.
    fn is_simulation_s_trip(&self, component: &str, was_running: bool) -> bool {
        let entry = self
            .breakers
            .read(|all| all.draft(&Name::Component(component.to_owned())));
        entry.verdict.mode == Mode::Auto
            && entry.alert.map_or(was_running, |alert| {
                alert
                    .experiment
                    .is_some_and(|run| run.starts_with(SIMULATION))
            })
    }
}

//! The handlers for agents' calls and spend.

use thymus_api::activity::{
    ActiveAgents, ListCallers, ShowSpend, ShowTimeline, SpendReport, Timeline,
};
use thymus_api::{Answer, Routes};
use thymus_core::{is_same_agent, now};

use super::Call;

pub(super) fn routes(routes: Routes<Call>) -> Routes<Call> {
    routes.on(callers).on(timeline).on(spend)
}

async fn callers(call: Call, ListCallers { query }: ListCallers) -> Answer<ActiveAgents> {
    let mut agents = call.console.agents(now());
    agents.retain(|agent| query.agent.iter().all(|it| is_same_agent(it, &agent.name)));
    Ok(ActiveAgents { agents })
}

async fn timeline(call: Call, request: ShowTimeline) -> Answer<Timeline> {
    call.console.timeline(request.query)
}

async fn spend(call: Call, request: ShowSpend) -> Answer<SpendReport> {
    Ok(call.console.spend.report(&request.query))
}

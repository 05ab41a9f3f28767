//! The handlers for the overview, overrides, the trace log and dead letters.

use thymus_api::breakers::{Alerts, ListAlerts};
use thymus_api::logs::{
    DeadLetter, DeadLetters, ListDeadLetters, ReplayDeadLetter, ReplayedLetter, SearchTrace,
    ShowDeadLetter, TraceMatches,
};
use thymus_api::overrides::{EndOverride, ListOverrides, OverrideStatus, Overrides, Overrule};
use thymus_api::overview::{Overview, ShowOverview};
use thymus_api::{Answer, Routes};
use thymus_runtime::auth::Right;

use super::Call;
use crate::search::Query;

pub(super) fn routes(routes: Routes<Call>) -> Routes<Call> {
    routes
        .on(overview)
        .on(alerts)
        .on(overrides)
        .on(overrule)
        .on(end_override)
        .on(trace)
        .on(letters)
        .on(letter)
        .on(replay)
}

async fn overview(call: Call, _: ShowOverview) -> Answer<Overview> {
    call.console.feeds.queues.warm().await;
    Ok(call.console.overview())
}

async fn alerts(call: Call, _: ListAlerts) -> Answer<Alerts> {
    let alerts = call.console.alerts(call.caller.may(Right::Oversee));
    Ok(Alerts { alerts })
}

async fn overrides(call: Call, _: ListOverrides) -> Answer<Overrides> {
    let overrides = call.console.list_overrides().await;
    Ok(Overrides { overrides })
}

async fn overrule(call: Call, Overrule { body }: Overrule) -> Answer<OverrideStatus> {
    let client = call.client();
    call.console.overrule(&call.caller, &client, body).await
}

async fn end_override(call: Call, request: EndOverride) -> Answer<OverrideStatus> {
    call.console.end_override(&call.caller, request).await
}

async fn trace(call: Call, request: SearchTrace) -> Answer<TraceMatches> {
    call.console.search(&Query::new(request.query)?).await
}

async fn letters(call: Call, request: ListDeadLetters) -> Answer<DeadLetters> {
    let with_reasons = call.caller.may(Right::Operate);
    call.console.list_letters(request.query, with_reasons)
}

async fn letter(call: Call, request: ShowDeadLetter) -> Answer<DeadLetter> {
    call.console.show_letter(&request.id).await
}

async fn replay(call: Call, request: ReplayDeadLetter) -> Answer<ReplayedLetter> {
    call.console.replay(&call.caller, request).await
}

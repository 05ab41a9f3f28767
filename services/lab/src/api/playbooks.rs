//! The REST handlers for the registry of playbooks.

use thymus_api::playbooks::{
    DiffVersions, FilePlaybook, FiledVersion, GetAdvice, ListPlaybooks, PlaybookDiff,
    PlaybookHistory, PlaybookText, PlaybookVersion, Playbooks, PromotePlaybook, RollBackPlaybook,
    ShowHistory, ShowVersion,
};
use thymus_api::{Answer, Routes};
use thymus_playbook::{Advice, Move};
use thymus_runtime::run_to_completion;

use super::Call;

pub(super) fn routes(routes: Routes<Call>) -> Routes<Call> {
    routes
        .on(list)
        .on(file)
        .on(history)
        .on(show)
        .on(diff)
        .on(promote)
        .on(roll_back)
        .on(advise)
}

async fn list(call: Call, _: ListPlaybooks) -> Answer<Playbooks> {
    let playbooks = call.service.registry.list().await;
    let in_force = call.service.registry.in_force.current();
    Ok(Playbooks {
        playbooks,
        in_force: in_force.iter().map(|rules| rules.label.clone()).collect(),
        gate: call.service.config.playbook_gate,
    })
}

async fn file(call: Call, FilePlaybook { body }: FilePlaybook) -> Answer<FiledVersion> {
    run_to_completion(async move { call.service.file_playbook(body, &call.caller.name).await })
        .await
}

async fn history(call: Call, request: ShowHistory) -> Answer<PlaybookHistory> {
    call.service.registry.history(&request.name).await
}

async fn show(call: Call, ShowVersion { name, version }: ShowVersion) -> Answer<PlaybookText> {
    call.service.registry.show(&name, &version).await
}

async fn diff(call: Call, DiffVersions { name, from, to }: DiffVersions) -> Answer<PlaybookDiff> {
    call.service.registry.diff(&name, &from, &to).await
}

async fn promote(call: Call, request: PromotePlaybook) -> Answer<PlaybookVersion> {
    let (lab, by) = (call.service, call.caller.name);
    run_to_completion(async move { lab.promote_playbook(&request.name, request.body, &by).await })
        .await
}

async fn roll_back(call: Call, RollBackPlaybook { name, body }: RollBackPlaybook) -> Answer<Move> {
    let (lab, by) = (call.service, call.caller.name);
    run_to_completion(async move { lab.roll_back_playbook(&name, body, &by).await }).await
}

async fn advise(call: Call, request: GetAdvice) -> Answer<Advice> {
    call.service.registry.in_force.advise(request.body).await
}

//! The REST handlers for decoys.

use std::sync::Arc;

use thymus_api::decoys::{
    AttemptBegun, BeginPlanting, DecoyView, Decoys, EndPlanting, ListDecoys, Placed, PlantDecoy,
    ReportTouch, RetireDecoy, RevealDecoy, Revealed, RotateDecoy, Touched,
};
use thymus_api::{Answer, Routes};
use thymus_messages::ErrorCode;
use thymus_runtime::{Problem, in_time, run_to_completion};

use super::Call;
use crate::Sentinel;
use crate::vault::RotationCause;

pub(super) fn routes(routes: Routes<Call>) -> Routes<Call> {
    routes
        .on(list)
        .on(plant)
        .on(reveal)
        .on(rotate)
        .on(retire)
        .on(begin_planting)
        .on(end_planting)
        .on(touch)
}

/// The sentinel once it has read all earlier changes to the decoys, and the operator's name.
async fn synced(call: Call) -> Answer<(Arc<Sentinel>, Arc<str>)> {
    call.service.vault.sync().await?;
    Ok((call.service, call.caller.name))
}

async fn list(call: Call, _: ListDecoys) -> Answer<Decoys> {
    // While Kafka is away, the list is what this replica knows.
    let _ = call.service.vault.sync().await;
    let decoys = call.service.decoys();
    Ok(Decoys { decoys })
}

async fn plant(call: Call, request: PlantDecoy) -> Answer<Placed> {
    let (sentinel, by) = synced(call).await?;
    run_to_completion(async move {
        let (decoy, placement) = sentinel.plant(&request.body, &by).await?;
        let decoy = sentinel.view(&decoy);
        Ok(Placed { decoy, placement })
    })
    .await
}

async fn reveal(call: Call, RevealDecoy { name, body }: RevealDecoy) -> Answer<Revealed> {
    let (sentinel, by) = synced(call).await?;
    let (value, placement) = sentinel.reveal(&name, body.placement.unwrap_or(1), &by)?;
    let variables = value.variables(&placement.key).into_iter();
    let variables = variables.map(|(key, text)| (key, text.into())).collect();
    Ok(Revealed {
        name,
        kind: value.kind(),
        placement: placement.number,
        place: placement.place,
        generation: placement.generation,
        value: value.expose().to_owned(),
        variables,
    })
}

async fn rotate(call: Call, request: RotateDecoy) -> Answer<DecoyView> {
    let (sentinel, by) = synced(call).await?;
    run_to_completion(async move {
        let cause = RotationCause::Order(request.body.generation);
        let decoy = in_time(sentinel.rotate(&request.name, cause, &by)).await?;
        Ok(sentinel.view(&sentinel.replant(decoy, false, &by).await?))
    })
    .await
}

async fn retire(call: Call, request: RetireDecoy) -> Answer<DecoyView> {
    let (sentinel, by) = synced(call).await?;
    Ok(sentinel.view(&in_time(sentinel.retire(&request.name, &by)).await?))
}

async fn begin_planting(call: Call, request: BeginPlanting) -> Answer<AttemptBegun> {
    let (sentinel, _) = synced(call).await?;
    let planter = (request.body.pid, request.body.at);
    let attempt = sentinel.begin_attempt(&request.name, request.number, planter, false);
    let bug = "the planting was not begun; please report this";
    in_time(attempt)
        .await?
        .ok_or_else(|| Problem::new(ErrorCode::Internal, bug))
}

async fn end_planting(call: Call, request: EndPlanting) -> Answer<DecoyView> {
    let (sentinel, by) = synced(call).await?;
    let end = sentinel.end_attempt(&request.name, request.number, &request.body, true, &by);
    Ok(sentinel.view(&in_time(end).await?))
}

async fn touch(call: Call, request: ReportTouch) -> Answer<Touched> {
    let (sentinel, _) = synced(call).await?;
    let hit = in_time(sentinel.touched(request.body)).await?;
    Ok(Touched { hit })
}

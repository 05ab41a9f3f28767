//! `http`: faults in the calls of gateways and routers.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use thymus_core::{is_listed, nearest};
use thymus_faults::{CallFault, Effect};
use thymus_messages::ErrorCode;
use thymus_runtime::Problem;

use super::{Action, PlanContext, Planned};
use crate::Settings;
use crate::injector::refused;
use crate::run::StepHandle;
use crate::validate::ensure;

pub(crate) struct Plan {
    effect: Effect,
    duration: Duration,
}

/// The service that calls `name`. A name found only in `chaos.components` counts as the gateway's,
/// and so does an MCP tool's `SERVER.TOOL`.
pub(crate) fn caller_of(settings: &Settings, name: &str) -> Result<&'static str, Problem> {
    let is_named = thymus_core::is_name(name)
        && settings
            .config
            .components
            .iter()
            .any(|listed| listed == name);
    let is_server = |(at, _)| settings.callers.get(&name[..at]) == Some(&"gateway");
    let is_tool = thymus_core::is_name(name) && name.match_indices('.').any(is_server);
    settings
        .callers
        .get(name)
        .copied()
        .or((is_named || is_tool).then_some("gateway"))
        .ok_or_else(|| {
            let known: Vec<_> = settings.callers.keys().map(String::as_str).collect();
            let fix = nearest(name, &known).map_or_else(
                || "see gateway.components and router.backends".to_owned(),
                |meant| format!("did you mean {meant}?"),
            );
            Problem::new(
                ErrorCode::NotFound,
                format!("the injector's config has no component or backend of that name; {fix}"),
            )
        })
}

pub(super) fn plan(fault: CallFault, context: &PlanContext<'_>) -> Result<Planned, Problem> {
    fault.check().map_err(Problem::invalid)?;
    ensure(!fault.component.is_empty(), "`http` needs a `component`")?;
    ensure(
        fault.began.is_none(),
        "`began` is set by the injector; leave it out",
    )?;
    context
        .injector
        .refuse_secret(fault.header.as_deref().unwrap_or_default())?;
    let settings = context.injector.settings.load();
    let duration = super::duration(fault.duration.or(fault.timeline.last().map(|last| last.to)))?;
    let mut callers = match fault.component.as_str() {
        "*" => settings.callers.clone(),
        name if context.takes_any_name => [(
            name.to_owned(),
            caller_of(&settings, name).unwrap_or("gateway"),
        )]
        .into(),
        name => [(name.to_owned(), caller_of(&settings, name)?)].into(),
    };
    callers.retain(|name, _| is_listed(&settings.config.components, name));
    if callers.is_empty() {
        let whom = if fault.component == "*" {
            "no component or backend has".to_owned()
        } else {
            format!("{} has not", fault.component)
        };
        return Err(refused(format!("{whom} opted in; see chaos.components")));
    }
    let mut at = BTreeMap::<_, Vec<_>>::new();
    callers.iter().for_each(|(name, service)| {
        at.entry((*service).to_owned())
            .or_default()
            .push(name.clone())
    });
    Ok(Planned {
        title: format!(
            "{}: {fault}, for {duration:?}",
            Vec::from_iter(callers.keys().map(String::as_str)).join(", ")
        ),
        targets: callers
            .keys()
            .map(|name| format!("component {name}"))
            .collect(),
        lasts: duration,
        action: Action::Calls(Plan {
            effect: Effect::Calls {
                at,
                seed: context.seed,
                fault: Box::new(fault),
            },
            duration,
        }),
    })
}

impl Plan {
    pub async fn play(&self, handle: &StepHandle<'_>) -> Result<String> {
        handle
            .publish_lease(self.effect.clone(), self.duration, "chaos.components")
            .await?;
        tokio::time::sleep(self.duration).await;
        handle.release().await?;
        Ok(match handle.calls() {
            (0, _) => "no call came, so none was hit".to_owned(),
            (seen, hit) => format!("{hit} of {seen} calls were hit"),
        })
    }
}

//! A decoy as operators are shown it. It holds no value.

use thymus_api::decoys::{DecoyView, PlacementView};

use super::Decoy;
use crate::Sentinel;

impl Sentinel {
    pub(crate) fn decoys(&self) -> Vec<DecoyView> {
        self.vault
            .read(|all| all.entries().map(|decoy| self.view(decoy)).collect())
    }

    pub(crate) fn view(&self, decoy: &Decoy) -> DecoyView {
        let placements = (1..)
            .zip(&decoy.placements)
            .map(|(number, placement)| PlacementView {
                number,
                place: placement.place.clone(),
                key: decoy
                    .tools()
                    .find(|tool| tool.origin.placement == number)
                    .map_or_else(|| placement.key.clone(), |tool| tool.name),
                generation: placement.generation,
                due: placement.is_due() && !decoy.retired,
                resting: placement.is_resting(thymus_core::now()),
                planted: placement.planted.is_some(),
                made_file: placement.made_file,
                problem: placement.problem.clone(),
            });
        DecoyView {
            name: decoy.name.clone(),
            id: format!("{:016x}", decoy.id),
            kind: decoy.kind,
            response: decoy.response,
            retired: decoy.retired,
            rotate_at: self.next_rotation(decoy).map(thymus_core::time),
            placements: placements.collect(),
        }
    }
}
